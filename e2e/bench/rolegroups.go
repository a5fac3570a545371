package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	watchtools "k8s.io/client-go/tools/watch"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/internal/kube/yaml"
	"github.com/crdlink/crdlink/internal/sandbox"
)

const (
	smallGroup, largeGroup = 100, 1000
	instanceSize           = 5
	// atRest is longer than any of the controller's retries.
	atRest = 12 * time.Second
)

// groupManifest has half its pods in instances of their own, each of which has a record in the status.
const groupManifest = `
apiVersion: workloads.x-k8s.io/v1alpha2
kind: RoleBasedGroup
metadata: {name: %s}
spec:
  roleTemplates: [{name: engine, template: {spec: {containers: [{name: main, image: app}]}}}]
  roles:
    - {name: prefill, replicas: %d, leaderWorkerPattern: {size: %d, templateRef: {name: engine}}}
    - {name: decode, replicas: %d, scalingAdapter: {enable: true}, standalonePattern: {templateRef: {name: engine}}}
`

type groupResult struct {
	pods, writes, writesAtRest int
	toReady, cpu               time.Duration
	peakMiB                    float64
}

func (r groupResult) writesPerPod() float64 { return float64(r.writes) / float64(r.pods) }

func (r groupResult) millisecondsPerPod() float64 {
	return r.toReady.Seconds() * 1000 / float64(r.pods)
}

// benchRoleGroups brings up a small and a large group in turn, each in a sandbox of its own.
func benchRoleGroups(ctx context.Context, s settings) ([]target, error) {
	results := map[int][]groupResult{}
	fmt.Printf("%5s %8s %7s %12s %7s %6s %8s\n", "pods", "to Ready", "writes", "writes a pod", "at rest", "CPU s", "peak MiB")
	for range s.rounds {
		for _, pods := range []int{smallGroup, largeGroup} {
			r, err := groupTrial(ctx, s, pods)
			if err != nil {
				return nil, err
			}
			fmt.Printf("%5d %7.1fs %7d %12.2f %7d %6.2f %8.1f\n", pods, r.toReady.Seconds(), r.writes, r.writesPerPod(), r.writesAtRest, r.cpu.Seconds(), r.peakMiB)
			results[pods] = append(results[pods], r)
		}
	}
	setWrites, err := setTrial(ctx, s)
	if err != nil {
		return nil, err
	}
	scale := func(what, unit string, most float64, value func(groupResult) float64) target {
		few, many := median(results[smallGroup], value), median(results[largeGroup], value)
		promise := fmt.Sprintf("%s a pod at %d pods: at most %.2f× that at %d", what, largeGroup, most, smallGroup)
		return target{promise, fmt.Sprintf("%.2f× (%.2f / %.2f %s)", many/few, many, few, unit), many <= most*few}
	}
	stray := 0
	for _, r := range slices.Concat(results[smallGroup], results[largeGroup]) {
		stray += r.writesAtRest
	}
	return []target{
		scale("writes", "writes", 1, groupResult.writesPerPod),
		scale("time to Ready", "ms", flat, groupResult.millisecondsPerPod),
		{"no writes at rest, in every round", fmt.Sprint(stray), stray == 0},
		{fmt.Sprintf("no writes at rest for a set of %d groups, nor at a restart", setSize), fmt.Sprint(setWrites), setWrites == 0},
	}, nil
}

func groupTrial(ctx context.Context, s settings, pods int) (r groupResult, err error) {
	err = withGroupController(ctx, s, func(ctx context.Context, cluster *auditedCluster, controller *process) (err error) {
		r, err = measureGroup(ctx, cluster, controller, pods)
		return err
	})
	return r, err
}

const (
	setSize     = 100
	setManifest = `
apiVersion: workloads.x-k8s.io/v1alpha2
kind: RoleBasedGroupSet
metadata: {name: models}
spec:
  replicas: %d
  groupTemplate:
    labels: {app: model}
    spec:
      roleTemplates: [{name: engine, template: {spec: {containers: [{name: main, image: app}]}}}]
      roles:
        - {name: prefill, leaderWorkerPattern: {templateRef: {name: engine}}}
        - {name: decode, scalingAdapter: {enable: true}, standalonePattern: {templateRef: {name: engine}}}
`
)

// setTrial counts the writes once a set is ready. A second controller then has to look at every group again.
func setTrial(ctx context.Context, s settings) (writes int, err error) {
	err = withGroupController(ctx, s, func(ctx context.Context, cluster *auditedCluster, _ *process) error {
		if err := cluster.kubectl(ctx, fmt.Sprintf(setManifest, setSize), "apply", "--server-side", "-f", "-"); err != nil {
			return err
		}
		if err := cluster.kubectl(ctx, "", "wait", "--timeout=5m", "--for=condition=Ready", "rolebasedgroupset/models"); err != nil {
			return err
		}
		if _, err := writesAfter(cluster, lateWorkWindow); err != nil {
			return err
		}
		second, err := startGroupController(ctx, s, cluster)
		if err != nil {
			return err
		}
		defer second.stop()
		writes, err = writesAfter(cluster, atRest)
		return errors.Join(err, context.Cause(second.life))
	})
	return writes, err
}

// writesAfter counts the controllers' writes since the last count, once a pause has passed.
func writesAfter(cluster *auditedCluster, pause time.Duration) (int, error) {
	time.Sleep(pause)
	return cluster.count(func(e auditEvent) bool {
		return strings.HasPrefix(e.UserAgent, "crdlink-controllers") && !slices.Contains([]string{"get", "list", "watch"}, e.Verb)
	})
}

func startGroupController(ctx context.Context, s settings, cluster *auditedCluster) (*process, error) {
	return startProcess(ctx, cluster.scratch, filepath.Join(s.bin, "crdlink-controllers"), "--controllers=rolegroups", "--kubeconfig="+cluster.Kubeconfig)
}

func withGroupController(ctx context.Context, s settings, trial func(context.Context, *auditedCluster, *process) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	cluster, err := startCluster(ctx, s, sandbox.Options{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.stop()) }()
	if err := cluster.installCRDs(ctx); err != nil {
		return err
	}
	controller, err := startGroupController(ctx, s, cluster)
	if err != nil {
		return err
	}
	defer controller.stop()
	defer context.AfterFunc(controller.life, cancel)()
	err = trial(ctx, cluster, controller)
	return errors.Join(err, context.Cause(controller.life))
}

func measureGroup(ctx context.Context, cluster *auditedCluster, controller *process, pods int) (r groupResult, err error) {
	// A first group keeps the start of the controller and of the cluster out of the figures, where it would flatter the ratios.
	if err := bringUp(ctx, cluster, "warm-up", 2*instanceSize); err != nil {
		return r, err
	}
	_, countErr := writesAfter(cluster, lateWorkWindow)
	idle, err := controller.usage()
	if err := errors.Join(countErr, err); err != nil {
		return r, err
	}
	began := time.Now()
	if err := bringUp(ctx, cluster, "model", pods); err != nil {
		return r, err
	}
	r.pods = pods
	r.toReady = time.Since(began)
	r.writes, err = writesAfter(cluster, lateWorkWindow)
	if err != nil {
		return r, err
	}
	if r.writes < pods {
		return r, fmt.Errorf("the audit log has only %d of the controller's writes, for %d pods", r.writes, pods)
	}
	r.writesAtRest, countErr = writesAfter(cluster, atRest)
	end, err := controller.usage()
	r.cpu = end.cpu - idle.cpu
	r.peakMiB = end.peakMiB
	return r, errors.Join(countErr, err)
}

// bringUp creates a group, and returns once it is Ready.
func bringUp(ctx context.Context, cluster *auditedCluster, name string, pods int) error {
	groups := dynamic.NewForConfigOrDie(cluster.Config).Resource(rbg.GroupVersion.WithResource("rolebasedgroups")).Namespace(metav1.NamespaceDefault)
	group := &unstructured.Unstructured{}
	if err := yaml.Unmarshal(fmt.Appendf(nil, groupManifest, name, pods/2/instanceSize, instanceSize, pods/2), group); err != nil {
		return err
	}
	group, err := groups.Create(ctx, group, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	changes, err := groups.Watch(ctx, metav1.SingleObject(metav1.ObjectMeta{Name: name, ResourceVersion: group.GetResourceVersion()}))
	if err != nil {
		return err
	}
	_, err = watchtools.UntilWithoutRetry(ctx, changes, func(event watch.Event) (bool, error) {
		var now rbg.RoleBasedGroup
		object, ok := event.Object.(*unstructured.Unstructured)
		if !ok {
			return false, apierrors.FromObject(event.Object)
		}
		err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &now)
		return meta.IsStatusConditionTrue(now.Status.Conditions, rbg.ConditionReady), err
	})
	if err != nil {
		return fmt.Errorf("waiting for a group of %d pods: %w", pods, err)
	}
	return nil
}
