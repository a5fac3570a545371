package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/yaml"
	"github.com/crdlink/crdlink/internal/testenv"
)

const (
	restingRows = 20
	// restWindow is as long as a row holds a probe, so that the start of each row's next probe is in it.
	restWindow, probedWindow = 100 * time.Second, 10 * time.Second
	// settleTime outlasts the probe that confirms a change.
	settleTime = 4 * time.Second

	memoryRows                   = 5
	mibAlone, mibFurther         = 40, 5
	unrelatedPods, unrelatedCRDs = 5000, 500
	// unchanged leaves room for the timing of garbage collections. To keep a whole crowd would take several times that.
	unchanged = 1.25
)

func (e auditEvent) fromRow() bool { return e.UserAgent == cluster.FieldManager }

// atRest runs use once every row is green and has settled.
func (c *linkCluster) atRest(ctx context.Context, function string, rows int, use func(context.Context, *tiltRun) error) error {
	return c.withTilt(ctx, metav1.NamespaceDefault, rowsOf(function, rows, 1), func(ctx context.Context, t *tiltRun) error {
		if _, err := t.awaitDependent(ctx); err != nil {
			return err
		}
		if err := pause(ctx, settleTime); err != nil {
			return err
		}
		return use(ctx, t)
	})
}

// rest watches green rows, while a second Tilt probes the same Widgets for part of the time.
func (c *linkCluster) rest(ctx context.Context) (targets []target, err error) {
	err = c.atRest(c.operate(ctx), "link", restingRows, func(ctx context.Context, linked *tiltRun) error {
		if rowRequests, err := c.count(auditEvent.fromRow); err != nil || rowRequests < restingRows {
			return errors.Join(fmt.Errorf("the audit log has only %d requests from the rows' start", rowRequests), err)
		}
		var probed float64
		ours, err := linked.cpuShare(ctx, restWindow, func() error {
			return c.atRest(ctx, "probed", restingRows, func(ctx context.Context, t *tiltRun) (err error) {
				probed, err = t.cpuShare(ctx, probedWindow, func() error { return nil })
				return err
			})
		})
		requests, countErr := c.requestsAtRest()
		memory, memoryErr := linked.footprint()
		fmt.Printf("At rest, %d rows: %s\n", restingRows, memory.describe(restingRows))
		targets = []target{requests, atMost(0.05, "at rest: at most %g× the probes' CPU, Tilt's included", ours, probed, "% of a core")}
		return errors.Join(err, countErr, memoryErr)
	})
	return targets, err
}

// cpuShare returns the percentage of a core that Tilt and all its descendants use, over the window or until meanwhile returns.
func (t *tiltRun) cpuShare(ctx context.Context, window time.Duration, meanwhile func() error) (float64, error) {
	before, beforeErr := t.footprint()
	began := time.Now()
	if err := errors.Join(beforeErr, meanwhile(), pause(ctx, time.Until(began.Add(window)))); err != nil {
		return 0, err
	}
	after, err := t.footprint()
	return 100 * (after.cpu - before.cpu).Seconds() / time.Since(began).Seconds(), err
}

// requestsAtRest leaves to Tilt only what it does for its own resources too: it checks the cluster's
// health, and reopens the log of a pod that has fallen silent. Anything else counts against the rows.
func (c *linkCluster) requestsAtRest() (target, error) {
	var renewals, health, logs int
	others, err := c.count(func(e auditEvent) bool {
		byTilt := strings.HasPrefix(e.UserAgent, "tilt")
		switch {
		case !byTilt && !e.fromRow():
		case e.Verb == "watch":
			renewals++
		case byTilt && e.ObjectRef.Resource == "":
			health++
		case byTilt && e.ObjectRef.Subresource == "log":
			logs++
		default:
			fmt.Printf("At rest, %s asked: %s %v\n", e.UserAgent, e.Verb, e.ObjectRef)
			return true
		}
		return false
	})
	return target{
		fmt.Sprintf("at rest: no requests from %d rows but watch renewals", restingRows),
		fmt.Sprintf("%d, and %d renewals (Tilt: %d health checks, %d log streams opened or closed)", others, renewals, health, logs),
		others == 0 && renewals <= restingRows,
	}, err
}

// memory weighs rows that see each crowd arrive, and rows that start when it is there. A crowd stays, so each is compared with what came before it.
func (c *linkCluster) memory(ctx context.Context) (targets []target, err error) {
	ctx = c.operate(ctx)
	var perRow []float64
	weigh := func(when string) func(context.Context, *tiltRun) error {
		return func(_ context.Context, t *tiltRun) error {
			used, err := t.footprint()
			fmt.Printf("Memory of %d rows, %-28s %s\n", memoryRows, when+":", used.describe(memoryRows))
			perRow = append(perRow, used.childrenMiB/memoryRows)
			return err
		}
	}
	crowds := []struct {
		name   string
		size   int
		create func(context.Context, int) error
	}{{"pods", unrelatedPods, c.createUnrelatedPod}, {"events", unrelatedPods, c.createUnrelatedEvent}, {"CRDs", unrelatedCRDs, c.createUnrelatedCRD}}
	err = c.atRest(ctx, "link", memoryRows, func(ctx context.Context, t *tiltRun) error {
		if err := weigh("an empty cluster")(ctx, t); err != nil {
			return err
		}
		before := perRow[0]
		for _, crowd := range crowds {
			if err := errors.Join(
				inParallel(crowd.size, func(i int) error { return crowd.create(ctx, i) }),
				c.atRest(ctx, "link", memoryRows, weigh("started among the "+crowd.name)),
				weigh("saw the "+crowd.name+" arrive")(ctx, t),
			); err != nil {
				return err
			}
			promise := fmt.Sprintf("memory: at most %%g× with %d unrelated %s", crowd.size, crowd.name)
			after := slices.Max(perRow[len(perRow)-2:])
			targets = append(targets, atMost(unchanged, promise, after, before, "MiB"))
			before = after
		}
		return nil
	})
	return targets, err
}

// createUnrelatedPod puts it in the rows' namespace, where they must look at it. No scheduler takes it.
func (c *linkCluster) createUnrelatedPod(ctx context.Context, i int) error {
	_, err := c.client.CoreV1().Pods(metav1.NamespaceDefault).Create(ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("unrelated-", i)},
		Spec:       corev1.PodSpec{SchedulerName: "none", Containers: []corev1.Container{{Name: "main", Image: "app"}}},
	}, metav1.CreateOptions{})
	return err
}

func (c *linkCluster) createUnrelatedEvent(ctx context.Context, i int) error {
	name := fmt.Sprint("unrelated-", i)
	_, err := c.client.CoreV1().Events(metav1.NamespaceDefault).Create(ctx, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Name: name},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: metav1.NamespaceDefault, Name: name},
		Type:           corev1.EventTypeWarning, Reason: "FailedScheduling", Message: "no scheduler takes this pod",
	}, metav1.CreateOptions{})
	return err
}

func (c *linkCluster) createUnrelatedCRD(ctx context.Context, i int) error {
	crd := &unstructured.Unstructured{}
	err := yaml.Unmarshal([]byte(inGroup(fmt.Sprintf("unrelated-%d.test", i/20), testenv.CRD(fmt.Sprint("Other", i)))), crd)
	if err == nil {
		_, err = c.dynamic.Resource(crds).Create(ctx, crd, metav1.CreateOptions{})
	}
	return err
}
