package sandbox

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// await repeats check until it passes. These waits poll, because a server that
// is not up cannot be watched, and a watch's back-off is longer than they are.
func (c *Cluster) await(ctx context.Context, component string, check func(context.Context) error) error {
	tick := time.NewTicker(25 * time.Millisecond)
	defer tick.Stop()
	var last error
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		if ctx.Err() == nil || last == nil {
			last = err
		}
		select {
		case <-tick.C:
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s (%w): %w. %s",
				component, last, context.Cause(ctx), describeLog(filepath.Join(c.Dir, component+".log")))
		}
	}
}

// The last of the API server's readiness checks to pass.
const (
	defaultRoles           = "poststarthook/rbac/bootstrap-roles"
	defaultPriorityClasses = "poststarthook/scheduling/bootstrap-system-priority-classes"
)

func (c *Cluster) awaitAPIServer(ctx context.Context, exceptChecks ...string) error {
	return c.await(ctx, apiServer, func(ctx context.Context) error {
		request := c.client.CoreV1().RESTClient().Get().AbsPath("/readyz").MaxRetries(0)
		for _, check := range exceptChecks {
			request.Param("exclude", check)
		}
		return request.Do(ctx).Error()
	})
}

// awaitScheduling waits for what a pod needs: its service account, a scheduler, and untainted nodes.
func (c *Cluster) awaitScheduling(ctx context.Context) error {
	for _, namespace := range []string{metav1.NamespaceDefault, metav1.NamespaceSystem} {
		if err := c.await(ctx, controllerManager, func(ctx context.Context) error {
			_, err := c.client.CoreV1().ServiceAccounts(namespace).Get(ctx, "default", metav1.GetOptions{})
			return err
		}); err != nil {
			return err
		}
	}
	if err := c.awaitScheduler(ctx); err != nil {
		return err
	}
	return c.await(ctx, controllerManager, c.checkTaints)
}

// awaitScheduler has the scheduler turn down a pod that fits no node.
func (c *Cluster) awaitScheduler(ctx context.Context) error {
	pods := c.client.CoreV1().Pods(metav1.NamespaceSystem)
	probe, err := pods.Create(ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "sandbox-scheduler-probe"},
		Spec: corev1.PodSpec{
			NodeSelector: map[string]string{"sandbox-scheduler-probe": "fits-no-node"},
			Containers:   []corev1.Container{{Name: "probe", Image: "none"}},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("creating a pod to try the scheduler: %w", err)
	}
	if err := c.await(ctx, scheduler, func(ctx context.Context) error {
		pod, err := pods.Get(ctx, probe.Name, metav1.GetOptions{})
		if err == nil && len(pod.Status.Conditions) == 0 {
			return errors.New("it has not looked at a new pod")
		}
		return err
	}); err != nil {
		return err
	}
	return pods.Delete(ctx, probe.Name, *metav1.NewDeleteOptions(0))
}

// checkTaints fails while a Ready node still has the taint that every node is created with.
func (c *Cluster) checkTaints(ctx context.Context) error {
	nodes, err := c.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, node := range nodes.Items {
		if isReady(&node) && slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeNotReady }) {
			return fmt.Errorf("node %s is Ready but still tainted", node.Name)
		}
	}
	return nil
}
