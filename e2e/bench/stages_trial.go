package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/crdlink/crdlink/internal/kube/podcondition"
)

const (
	nodeCount = 50
	// lateWorkWindow lets late work, such as a repeated request, be counted too.
	lateWorkWindow = time.Second
)

// podLoad is a number of pods that are bound to the nodes from the start, so that the scheduler plays no part.
type podLoad struct {
	pods int
	// waiting pods exist before the controller starts. Others arrive once it has made the nodes Ready.
	waiting bool
}

func (l podLoad) String() string {
	if l.waiting {
		return "waiting"
	}
	return "arriving"
}

type podTrial struct {
	command []string
	podLoad
}

type podResult struct {
	podLoad
	// idle is the usage before the first pod arrived. It is zero for waiting pods.
	idle, end usage
	toReady   time.Duration
	requests  int
}

func (r podResult) millisecondsPerPod() float64 {
	return (r.end.cpu - r.idle.cpu).Seconds() * 1000 / float64(r.pods)
}

func (r podResult) kibibytesPerPod() float64 {
	return (r.end.peakMiB - r.idle.peakMiB) * 1024 / float64(r.pods)
}

func (t podTrial) run(ctx context.Context, cluster *auditedCluster) (podResult, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	// Fresh names, because a controller would wait for its predecessor's Leases.
	prefix := rand.String(6)
	core := cluster.client.CoreV1()
	err := inParallel(nodeCount, func(i int) error {
		_, err := core.Nodes().Create(ctx, &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(prefix, "-", i)},
			Spec:       corev1.NodeSpec{PodCIDR: fmt.Sprintf("10.128.%d.0/24", i)},
		}, metav1.CreateOptions{})
		return err
	})
	if err != nil {
		return podResult{}, err
	}
	result, err := t.measure(ctx, cluster, prefix)
	if err != nil {
		return podResult{}, err
	}
	err = inParallel(t.pods, func(i int) error {
		return core.Pods(metav1.NamespaceDefault).Delete(ctx, fmt.Sprint(prefix, "-", i), *metav1.NewDeleteOptions(0))
	})
	return result, errors.Join(err, core.Nodes().DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
}

func (t podTrial) measure(ctx context.Context, cluster *auditedCluster, prefix string) (podResult, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	r := podResult{podLoad: t.podLoad}
	createPods := func() error {
		return inParallel(t.pods, func(i int) error {
			_, err := cluster.client.CoreV1().Pods(metav1.NamespaceDefault).Create(ctx, &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(prefix, "-", i), Labels: map[string]string{"app": "web"}},
				Spec:       corev1.PodSpec{NodeName: fmt.Sprint(prefix, "-", i%nodeCount), Containers: []corev1.Container{{Name: "main", Image: "app:1"}}},
			}, metav1.CreateOptions{})
			return err
		})
	}
	home, err := os.MkdirTemp(cluster.scratch, "home-")
	if err == nil && t.waiting {
		err = createPods()
	}
	if err == nil {
		_, err = cluster.requests()
	}
	if err != nil {
		return r, err
	}

	began := time.Now()
	controller, err := startProcess(ctx, home, t.command...)
	if err != nil {
		return r, err
	}
	defer controller.stop()
	defer context.AfterFunc(controller.life, func() { cancel(context.Cause(controller.life)) })()
	if !t.waiting {
		if err := awaitReady(ctx, cluster, "nodes", &corev1.Node{}, nodeCount); err != nil {
			return r, err
		}
		time.Sleep(lateWorkWindow)
		r.idle, err = controller.usage()
		if err != nil {
			return r, err
		}
		began = time.Now()
		go func() {
			if err := createPods(); err != nil {
				cancel(err)
			}
		}()
	}
	if err := awaitReady(ctx, cluster, "pods", &corev1.Pod{}, t.pods); err != nil {
		return r, err
	}
	r.toReady = time.Since(began)
	time.Sleep(lateWorkWindow)
	r.end, err = controller.usage()
	if err != nil {
		return r, err
	}
	r.requests, err = cluster.requests()
	return r, err
}

// awaitReady watches until count nodes or pods have been Ready.
func awaitReady(ctx context.Context, cluster *auditedCluster, resource string, example runtime.Object, count int) error {
	source := cache.NewFilteredListWatchFromClient(cluster.client.CoreV1().RESTClient(), resource, "", func(*metav1.ListOptions) {})
	ready := map[string]bool{}
	_, err := watchtools.UntilWithSync(ctx, source, example, nil, func(event watch.Event) (bool, error) {
		if event.Type != watch.Deleted && isReady(event.Object) {
			ready[event.Object.(metav1.Object).GetName()] = true
		}
		return len(ready) == count, nil
	})
	if err != nil {
		return fmt.Errorf("%d of %d %s became Ready: %w", len(ready), count, resource, errors.Join(context.Cause(ctx), err))
	}
	return nil
}

func isReady(object runtime.Object) bool {
	if node, ok := object.(*corev1.Node); ok {
		return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		})
	}
	return podcondition.Find(object.(*corev1.Pod), corev1.PodReady).Status == corev1.ConditionTrue
}

func inParallel(count int, do func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(8)
	for i := range count {
		group.Go(func() error { return do(i) })
	}
	return group.Wait()
}
