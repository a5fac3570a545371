package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/crdlink/crdlink/internal/kube/yaml"
	"github.com/crdlink/crdlink/internal/testenv"
)

const (
	readySamplesPerRound, crdSamplesPerRound = 4, 10
	// settle lets a row finish starting, after the request that shows it to be waiting.
	settle = 100 * time.Millisecond
)

// waiter is a function of tiltfileHead, and the verb of its last request before it waits.
type waiter struct{ title, function, verb string }

var waiters = []waiter{{"k8s_link", "link", "patch"}, {"kubectl wait", "wait", "watch"}, {"kubectl probe", "probed", "get"}}

// readyToDependent chains the rows of one Tilt, so that the three ways take turns and only one is at work.
func (c *linkCluster) readyToDependent(ctx context.Context) ([]target, error) {
	samples := readySamplesPerRound * c.settings.rounds
	turns := samples * len(waiters)
	whose := func(turn int) int { return (turn + turn/len(waiters)) % len(waiters) }
	var calls, documents []string
	after := "[]"
	for turn := range turns {
		name := fmt.Sprint("row-", turn)
		documents = append(documents, testenv.Widget(name, 1))
		calls = append(calls, fmt.Sprintf("%s(%q, %q, %s)", waiters[whose(turn)].function, name, documents[turn], after), fmt.Sprintf("dependent('after-%s', [%[1]q])", name))
		after = fmt.Sprintf("['after-%s']", name)
	}
	if err := c.kubectl(ctx, strings.Join(documents, "---\n"), "apply", "--server-side", "-f", "-"); err != nil {
		return nil, err
	}
	took := make([][]time.Duration, len(waiters))
	phase := phases(samples)
	if err := c.withTilt(ctx, metav1.NamespaceDefault, calls, func(ctx context.Context, t *tiltRun) error {
		for turn := range turns {
			i := whose(turn)
			sample, err := c.timeDependent(ctx, t, waiters[i], fmt.Sprint("row-", turn), phase[turn/len(waiters)])
			if err != nil {
				return fmt.Errorf("timing %s: %w", waiters[i].title, err)
			}
			took[i] = append(took[i], sample)
		}
		return nil
	}); err != nil {
		return nil, err
	}
	medians := make([]float64, len(waiters))
	for i, w := range waiters {
		medians[i] = summarise("Ready to dependent, "+w.title, took[i])
	}
	return []target{atMost(0.25, "Ready to dependent: at most %g× kubectl wait", medians[0], medians[1], "ms")}, nil
}

// timeDependent starts its clock as the status is sent, since a watcher may hear of it before the writer does.
func (c *linkCluster) timeDependent(ctx context.Context, t *tiltRun, w waiter, name string, phase time.Duration) (time.Duration, error) {
	waits := func(e auditEvent) bool {
		byWaiter := w.function != "link" || e.fromRow()
		return byWaiter && e.Verb == w.verb && e.ObjectRef.Resource == widgets.Resource && e.ObjectRef.Name == name
	}
	if err := errors.Join(c.awaitRequests(ctx, 1, waits), pause(ctx, settle+phase)); err != nil {
		return 0, err
	}
	if len(t.started) > 0 {
		return 0, errors.New("the dependent started before the Widget was ready")
	}
	written := time.Now()
	if err := c.reportReady(ctx, metav1.NamespaceDefault, name); err != nil {
		return 0, err
	}
	started, err := t.awaitDependent(ctx)
	if err == nil && w.function == "probed" {
		// It would go on probing, at the cost of later samples.
		disable := t.tilt("disable", name)
		err = exec.CommandContext(ctx, disable[0], disable[1:]...).Run()
	}
	return started.Sub(written), err
}

// establishedToApplied has a row and a bare client take turns, each with a CRD that nobody else waits for.
func (c *linkCluster) establishedToApplied(ctx context.Context) ([]target, error) {
	var ours, bare []time.Duration
	for round := range c.settings.rounds {
		group := func(who string, i int) string { return fmt.Sprintf("%s-%d-%d.test", who, round, i) }
		var calls []string
		for i := range crdSamplesPerRound {
			calls = append(calls, fmt.Sprintf("link(%q, %q)", group("row", i), inGroup(group("row", i), testenv.Widget("w", 1))))
		}
		if err := c.withTilt(ctx, metav1.NamespaceDefault, calls, func(ctx context.Context, _ *tiltRun) error {
			// The rows look for an aggregated API once they have found no CRD.
			waits := func(e auditEvent) bool {
				return e.fromRow() && e.Verb == "watch" && e.ObjectRef.Resource == "apiservices"
			}
			if err := errors.Join(c.awaitRequests(ctx, 1, waits), pause(ctx, 2*time.Second)); err != nil {
				return err
			}
			for i := range crdSamplesPerRound {
				byRow, rowErr := c.timeApply(ctx, group("row", i), false)
				byClient, err := c.timeApply(ctx, group("bare", i), true)
				if err := errors.Join(rowErr, err); err != nil {
					return err
				}
				ours, bare = append(ours, byRow), append(bare, byClient)
			}
			return nil
		}); err != nil {
			return nil, err
		}
	}
	return []target{atMost(2, "Established to applied: at most %g× a bare client",
		summarise("Established to applied, k8s_link", ours), summarise("Established to applied, bare client", bare), "ms")}, nil
}

// timeApply creates a CRD. Its clock runs from when a watch shows it Established to when the audit log says that its object was created.
func (c *linkCluster) timeApply(ctx context.Context, group string, asBareClient bool) (time.Duration, error) {
	crd := &unstructured.Unstructured{}
	widget := &unstructured.Unstructured{}
	if err := errors.Join(
		yaml.Unmarshal([]byte(inGroup(group, testenv.WidgetCRD)), crd),
		yaml.Unmarshal([]byte(inGroup(group, testenv.Widget("w", 1))), widget),
	); err != nil {
		return 0, err
	}
	changes, err := c.dynamic.Resource(crds).Watch(ctx, metav1.SingleObject(metav1.ObjectMeta{Name: crd.GetName(), ResourceVersion: "0"}))
	if err != nil {
		return 0, err
	}
	defer changes.Stop()
	if _, err := c.dynamic.Resource(crds).Create(ctx, crd, metav1.CreateOptions{}); err != nil {
		return 0, err
	}
	if _, err := watchtools.UntilWithoutRetry(ctx, changes, isEstablished); err != nil {
		return 0, err
	}
	established := time.Now()
	if asBareClient {
		err = c.applyOnceServed(ctx, widget)
	}
	// The pause keeps the reading of the log out of this sample, and the server's late work out of the next.
	if err := errors.Join(err, pause(ctx, 2*settle)); err != nil {
		return 0, err
	}
	var applied time.Time
	err = c.awaitRequests(ctx, 1, func(e auditEvent) bool {
		created := e.ObjectRef.APIGroup == group && e.ResponseStatus.Code == http.StatusCreated
		if created {
			applied = e.StageTimestamp
		}
		return created
	})
	return applied.Sub(established), err
}

func (c *linkCluster) applyOnceServed(ctx context.Context, widget *unstructured.Unstructured) error {
	client := c.dynamic.Resource(widget.GroupVersionKind().GroupVersion().WithResource(widgets.Resource)).Namespace(metav1.NamespaceDefault)
	for {
		if _, err := client.Apply(ctx, widget.GetName(), widget, metav1.ApplyOptions{FieldManager: userAgent}); !apierrors.IsNotFound(err) {
			return err
		}
	}
}

var crds = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

func inGroup(group, document string) string {
	return strings.ReplaceAll(document, widgets.Group, group)
}

func isEstablished(event watch.Event) (bool, error) {
	crd, ok := event.Object.(*unstructured.Unstructured)
	if !ok {
		return false, apierrors.FromObject(event.Object)
	}
	conditions, _, _ := unstructured.NestedSlice(crd.Object, "status", "conditions")
	return slices.ContainsFunc(conditions, func(item any) bool {
		condition, _ := item.(map[string]any)
		return condition["type"] == "Established" && condition["status"] == "True"
	}), nil
}
