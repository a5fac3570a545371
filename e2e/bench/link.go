package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/sandbox"
	"github.com/crdlink/crdlink/internal/testenv"
)

// auditTheRest records a watch when it opens, and every other request when it is answered.
const auditTheRest = `  - {level: Metadata, verbs: [watch], omitStages: [ResponseComplete]}
  - {level: Metadata}`

var widgets = schema.GroupVersionResource{Group: "example.test", Version: "v1", Resource: "widgets"}

// linkMeasures can each be run alone, by name.
var linkMeasures = map[string]linkMeasure{
	"link-ready":    (*linkCluster).readyToDependent,
	"link-crd":      (*linkCluster).establishedToApplied,
	"link-project":  (*linkCluster).wholeProject,
	"link-rows":     (*linkCluster).scaleRows,
	"link-objects":  (*linkCluster).scaleObjects,
	"link-watches":  (*linkCluster).watches,
	"link-operator": (*linkCluster).editToReconcile,
	"link-rest":     (*linkCluster).rest,
	"link-memory":   (*linkCluster).memory,
}

type linkMeasure func(*linkCluster, context.Context) ([]target, error)

// benchLink gives each measure a sandbox of its own. The last two read no clock, and one mostly waits, so they overlap.
func benchLink(ctx context.Context, s settings) (targets []target, _ error) {
	for _, name := range []string{"link-project", "link-ready", "link-crd", "link-rows", "link-objects", "link-watches", "link-operator"} {
		some, err := linkMeasures[name].run(ctx, s)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		targets = append(targets, some...)
	}
	var resting, memory []target
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) { resting, err = linkMeasures["link-rest"].run(ctx, s); return err })
	group.Go(func() (err error) { memory, err = linkMeasures["link-memory"].run(ctx, s); return err })
	err := group.Wait()
	return append(append(targets, resting...), memory...), err
}

// linkCluster is a sandbox that serves Widgets.
type linkCluster struct {
	*auditedCluster
	settings settings
	dynamic  dynamic.Interface
}

func (measure linkMeasure) run(ctx context.Context, s settings) (_ []target, err error) {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Minute)
	defer cancel()
	c := &linkCluster{settings: s}
	c.auditedCluster, err = startCluster(ctx, s, sandbox.Options{}, auditTheRest)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, c.stop()) }()
	config := rest.CopyConfig(c.Config)
	config.UserAgent = userAgent
	c.dynamic, err = dynamic.NewForConfig(config)
	if err := errors.Join(err, c.kubectl(ctx, testenv.WidgetCRD, "create", "-f", "-"), c.kubectl(ctx, "", "wait", "--for=condition=Established", "crd", "--all")); err != nil {
		return nil, err
	}
	return measure(c, ctx)
}

func (c *linkCluster) newNamespace(ctx context.Context) (string, error) {
	created, err := c.client.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "bench-"}}, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	return created.Name, nil
}

func (c *linkCluster) reportReady(ctx context.Context, namespace, name string) error {
	const status = `{"status": {"observedGeneration": 1, "conditions": [{"type": "Ready", "status": "True", "reason": "Reported"}]}}`
	_, err := c.dynamic.Resource(widgets).Namespace(namespace).Patch(ctx, name, types.MergePatchType, []byte(status), metav1.PatchOptions{}, "status")
	return err
}

// operate plays an operator that finds each new Widget ready at once. If it cannot, the context that it returns ends.
func (c *linkCluster) operate(ctx context.Context) context.Context {
	group, operating := errgroup.WithContext(ctx)
	group.Go(func() error {
		changes, err := c.dynamic.Resource(widgets).Watch(operating, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for event := range changes.ResultChan() {
			if widget, ok := event.Object.(*unstructured.Unstructured); ok && event.Type == watch.Added {
				group.Go(func() error { return c.reportReady(operating, widget.GetNamespace(), widget.GetName()) })
			}
		}
		return errors.New("the watch on Widgets has ended")
	})
	return operating
}

// awaitRequests reads on in the audit log until count more requests have matched.
func (c *linkCluster) awaitRequests(ctx context.Context, count int, matches func(auditEvent) bool) error {
	for {
		more, err := c.count(matches)
		count -= more
		if err != nil || count <= 0 {
			return err
		}
		if err := pause(ctx, 20*time.Millisecond); err != nil {
			return fmt.Errorf("waiting for %d more requests: %w", count, err)
		}
	}
}

func pause(ctx context.Context, duration time.Duration) error {
	cluster.Pause(ctx, duration)
	return context.Cause(ctx)
}

// phases returns one random moment from each of count equal parts of Tilt's probe period, in random order.
func phases(count int) []time.Duration {
	part := time.Second / time.Duration(count)
	moments := make([]time.Duration, count)
	for i, place := range rand.Perm(count) {
		moments[i] = time.Duration(place)*part + rand.N(part)
	}
	return moments
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// summarise prints samples, and returns their median in milliseconds.
func summarise(what string, samples []time.Duration) float64 {
	var each strings.Builder
	for _, sample := range samples {
		fmt.Fprintf(&each, " %.0f", milliseconds(sample))
	}
	middle := median(samples, milliseconds)
	fmt.Printf("%-42s median %7.1f ms of%s\n", what, middle, &each)
	return middle
}

func atMost(limit float64, promise string, ours, theirs float64, unit string) target {
	return target{fmt.Sprintf(promise, limit), fmt.Sprintf("%.3f× (%.2f / %.2f %s)", ours/theirs, ours, theirs, unit), ours <= limit*theirs}
}
