package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/crdlink/crdlink/internal/sandbox"
)

const (
	fewNodes, manyNodes = 100, 1000
	// singleChanges are made one after another, and timed each.
	singleChanges = 100
	// nodeLatencyRatio leaves room for the writes of the larger status, which share the cores.
	nodeLatencyRatio = 2

	readinessTaint = "readiness.k8s.io/network"
	readinessRule  = `
apiVersion: readiness.node.x-k8s.io/v1alpha1
kind: NodeReadinessRule
metadata: {name: network}
spec:
  conditions: [{type: NetworkReady, requiredStatus: "True"}]
  enforcementMode: continuous
  taint: {key: ` + readinessTaint + `, effect: NoSchedule}
  nodeSelector: {matchLabels: {pool: gated}}
`
	auditNodes = `  - {level: Metadata, verbs: [update, patch], resources: [{resources: [nodes]}, {group: readiness.node.x-k8s.io}]}`
)

type readinessResult struct {
	median, p95, allAtOnce time.Duration
	changes                int
	onChanges, onBeats     readinessWrites
}

// readinessWrites are the controller's. conflicts are the patches that lost a race with another writer, and were sent again.
type readinessWrites struct{ all, patches, conflicts int }

// benchNodeReadiness has one round, in a sandbox for each size.
func benchNodeReadiness(ctx context.Context, s settings) (targets []target, _ error) {
	medians := map[int]float64{}
	fmt.Printf("%5s %9s %9s %12s %8s %8s %10s %14s\n", "nodes", "median ms", "p95 ms", "all at once", "changes", "patches", "conflicts", "on heartbeats")
	for _, nodes := range []int{fewNodes, manyNodes} {
		r, err := readinessTrial(ctx, s, nodes)
		if err != nil {
			return nil, fmt.Errorf("at %d nodes: %w", nodes, err)
		}
		medians[nodes] = r.median.Seconds() * 1000
		fmt.Printf("%5d %9.1f %9.1f %11.1fs %8d %8d %10d %14d\n",
			nodes, medians[nodes], r.p95.Seconds()*1000, r.allAtOnce.Seconds(), r.changes, r.onChanges.patches, r.onChanges.conflicts, r.onBeats.all)
		targets = append(targets,
			target{fmt.Sprintf("one patch a change at %d nodes", nodes), fmt.Sprintf("%d for %d", r.onChanges.patches, r.changes), r.onChanges.patches == r.changes},
			target{fmt.Sprintf("no writes on heartbeats at %d nodes", nodes), fmt.Sprint(r.onBeats.all), r.onBeats.all == 0})
	}
	few, many := medians[fewNodes], medians[manyNodes]
	promise := fmt.Sprintf("condition to taint at %d nodes: at most %d× that at %d", manyNodes, nodeLatencyRatio, fewNodes)
	return append(targets, target{promise, fmt.Sprintf("%.2f× (%.1f / %.1f ms)", many/few, many, few), many <= nodeLatencyRatio*few}), nil
}

func readinessTrial(ctx context.Context, s settings, nodes int) (_ readinessResult, err error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	cluster, err := startCluster(ctx, s, sandbox.Options{Bare: true}, auditNodes)
	if err != nil {
		return readinessResult{}, err
	}
	defer func() { err = errors.Join(err, cluster.stop()) }()
	if err := cluster.installCRDs(ctx); err != nil {
		return readinessResult{}, err
	}
	controller, err := startProcess(ctx, cluster.scratch, filepath.Join(s.bin, "crdlink-controllers"), "--controllers=nodereadiness", "--kubeconfig="+cluster.Kubeconfig)
	if err != nil {
		return readinessResult{}, err
	}
	defer controller.stop()
	defer context.AfterFunc(controller.life, cancel)()
	f := &fleet{auditedCluster: cluster, seen: make(chan struct{}, 1)}
	for i := range nodes {
		f.names = append(f.names, fmt.Sprint("node-", i))
	}
	r, err := f.measure(ctx)
	return r, errors.Join(err, context.Cause(controller.life))
}

// fleet is the nodes under the rule. They have no kubelet: the benchmark writes their condition.
type fleet struct {
	*auditedCluster
	names []string
	// tainted says, by name, whether a watch last showed a node with the taint. seen is told of each change.
	tainted sync.Map
	seen    chan struct{}
}

func (f *fleet) measure(ctx context.Context) (r readinessResult, err error) {
	ctx, endWatch := context.WithCancel(ctx)
	defer endWatch()
	if err := f.join(ctx); err != nil {
		return r, err
	}
	if _, err := f.writes(); err != nil {
		return r, err
	}
	if err := f.report(ctx, f.names, corev1.ConditionTrue); err != nil {
		return r, err
	}
	r.onBeats, err = f.writes()
	if err != nil {
		return r, err
	}
	times := make([]time.Duration, singleChanges)
	for i := range times {
		// Each node gains its taint and loses it again.
		times[i], err = f.change(ctx, f.names[i/2:][:1], i%2 == 0)
		if err != nil {
			return r, err
		}
	}
	slices.Sort(times)
	r.median = times[len(times)/2]
	r.p95 = times[len(times)*95/100]
	r.changes = singleChanges + len(f.names)
	r.allAtOnce, err = f.change(ctx, f.names, true)
	if err != nil {
		return r, err
	}
	r.onChanges, err = f.writes()
	return r, err
}

// join creates nodes that meet the rule, and returns once the controller has evaluated them all.
func (f *fleet) join(ctx context.Context) error {
	nodes := f.client.CoreV1().Nodes()
	err := eachNode(f.names, func(name string) error {
		_, err := nodes.Create(ctx, &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"pool": "gated"}},
			Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: "NetworkReady", Status: corev1.ConditionTrue}}},
		}, metav1.CreateOptions{})
		return err
	})
	if err := errors.Join(err, f.kubectl(ctx, readinessRule, "create", "-f-")); err != nil {
		return err
	}
	if err := f.kubectl(ctx, "", "wait", "--for=condition=Ready", "--timeout=2m", "nodereadinessrule/network"); err != nil {
		return err
	}
	return f.follow(ctx)
}

func (f *fleet) follow(ctx context.Context) error {
	note := func(object any) {
		node := object.(*corev1.Node)
		f.tainted.Store(node.Name, slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == readinessTaint }))
		select {
		case f.seen <- struct{}{}:
		default:
		}
	}
	informer := coreinformers.NewNodeInformer(f.client, 0, nil)
	if _, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: note, UpdateFunc: func(_, node any) { note(node) }}); err != nil {
		return err
	}
	go informer.RunWithContext(ctx)
	return f.await(ctx, f.names, false)
}

func (f *fleet) await(ctx context.Context, names []string, tainted bool) error {
	for len(names) > 0 {
		if now, _ := f.tainted.Load(names[0]); now == tainted {
			names = names[1:]
			continue
		}
		select {
		case <-f.seen:
		case <-ctx.Done():
			return fmt.Errorf("waiting for the taint of %s: %w", names[0], ctx.Err())
		}
	}
	return nil
}

// change takes the time from before the first condition is sent until the watch has shown the last change of taint.
func (f *fleet) change(ctx context.Context, names []string, tainted bool) (time.Duration, error) {
	began := time.Now()
	status := corev1.ConditionTrue
	if tainted {
		status = corev1.ConditionFalse
	}
	if err := f.report(ctx, names, status); err != nil {
		return 0, err
	}
	err := f.await(ctx, names, tainted)
	return time.Since(began), err
}

// writes counts those since the last count, after a pause that is longer than a batch of status.
func (f *fleet) writes() (w readinessWrites, err error) {
	time.Sleep(2 * lateWorkWindow)
	w.all, err = f.count(func(e auditEvent) bool {
		ours := strings.HasPrefix(e.UserAgent, "crdlink-controllers") && e.Verb != "get"
		if toNode := ours && e.ObjectRef.Resource == "nodes"; toNode && e.ResponseStatus.Code == http.StatusConflict {
			w.conflicts++
		} else if toNode {
			w.patches++
		}
		return ours
	})
	return w, err
}

// report writes the condition with a new heartbeat.
func (f *fleet) report(ctx context.Context, names []string, status corev1.ConditionStatus) error {
	return eachNode(names, func(name string) error {
		patch := fmt.Appendf(nil, `{"status": {"conditions": [{"type": "NetworkReady", "status": %q, "lastHeartbeatTime": %q}]}}`, status, time.Now().Format(time.RFC3339))
		_, err := f.client.CoreV1().Nodes().Patch(ctx, name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
		return err
	})
}

func eachNode(names []string, do func(name string) error) error {
	var group errgroup.Group
	group.SetLimit(8)
	for _, name := range names {
		group.Go(func() error { return do(name) })
	}
	return group.Wait()
}
