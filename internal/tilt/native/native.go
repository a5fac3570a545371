// Package native is the row of watch_crds, which looks after the resources that Tilt applies itself.
package native

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/keep"
	"github.com/crdlink/crdlink/internal/link/linkkind"
	"github.com/crdlink/crdlink/internal/link/pods"
	"github.com/crdlink/crdlink/internal/link/readiness"
	"github.com/crdlink/crdlink/internal/link/row"
	"github.com/crdlink/crdlink/internal/tilt/api"
	"github.com/crdlink/crdlink/internal/tilt/display"
	"github.com/crdlink/crdlink/internal/tilt/load"
)

// missedAfter is how long Tilt gets to find a pod by itself.
const missedAfter = time.Second

// Options says how the row of watch_crds is run.
type Options struct {
	Tilt      *api.Client
	Cluster   *cluster.Client
	Shared    *row.Shared
	Display   *display.Connection
	Row       string
	LinkKinds linkkind.Set
	Log       func(string)
	// Publish takes each new state of the row.
	Publish func(row.State)
}

// nativeWatch is the row of watch_crds. It judges the custom resources that Tilt's own resources have applied.
type nativeWatch struct {
	Options
	changed cluster.Signal
	retrier *retrier
	judged  map[string]*judgedResource
}

// judgedResource follows the result of one apply.
type judgedResource struct {
	name      string
	appliedAt time.Time
	stop      func()
	state     atomic.Pointer[row.State]
	display   *display.Pods
	// firstSeen holds when each linked pod was first found.
	firstSeen map[types.UID]time.Time
	hinted    bool
}

// Run judges what Tilt has applied, until ctx ends.
func Run(ctx context.Context, options Options) {
	w := &nativeWatch{Options: options, changed: cluster.NewSignal(), judged: map[string]*judgedResource{}}
	w.retrier = &retrier{tilt: w.Tilt, row: w.Row, log: w.Log, changed: w.changed.Notify, catalog: w.Shared.Catalog.Fork(ctx, w.changed.Notify)}
	applied := api.Watch[api.KubernetesApply](ctx, w.Tilt, cluster.Query{Resource: api.Applies}, w.changed.Notify)
	shown := api.Watch[api.UIResource](ctx, w.Tilt, cluster.Query{Resource: api.UIResources}, w.changed.Notify)
	found := api.Watch[api.Discovery](ctx, w.Tilt, cluster.Query{Resource: api.Discoveries}, w.changed.Notify)
	for w.changed.Wait(ctx) {
		natives, applyErr := applied.Items()
		resources, resourceErr := shown.Items()
		if errors.Join(applyErr, resourceErr) != nil {
			w.Publish(row.Starting())
			continue
		}
		w.Publish(w.pass(ctx, natives, resources))
		for name, judged := range w.judged {
			w.showMissedPods(ctx, judged, found.Get("", name).Item)
		}
	}
}

func (w *nativeWatch) pass(ctx context.Context, natives []api.KubernetesApply, resources []api.UIResource) row.State {
	shown := api.ByName(resources)
	slices.SortFunc(natives, func(a, b api.KubernetesApply) int { return strings.Compare(a.Metadata.Name, b.Metadata.Name) })
	var items []row.Item
	var linked []pods.Pod
	current := sets.New[string]()
	for _, native := range natives {
		name := native.Resource()
		resource, item := shown[name], row.Item{Subject: name, Verdict: readiness.Waiting}
		hasResult := !native.Status.LastApplyTime.IsZero()
		switch status := resource.Status.UpdateStatus; {
		case resource.Status.DisableStatus.State == "Disabled", !hasResult && status == "none" && resource.StartsByHand():
			continue
		case !hasResult && shown.WaitsFor(name, w.Row):
			// Once this row is green, Tilt applies it and passes before any probe can say otherwise.
			if objects, _ := manifest.Read(name, []byte(native.Spec.YAML)); w.Tilt.Session.CI && len(manifest.Custom(manifest.Refs(objects))) > 0 {
				item.Verdict, item.Message = readiness.Failed, "it holds custom resources and depends on this row, so tilt ci could not wait for them; move them to k8s_link"
				items = append(items, item)
			}
			continue
		case native.Status.Error != "":
			items = append(items, w.retrier.consider(ctx, native))
			continue
		case !hasResult, status == "in_progress", status == "pending" && !resource.Manual():
			item.Message = "Tilt has yet to apply it"
			items = append(items, item)
		}
		if hasResult {
			current.Insert(name)
			own := *w.follow(ctx, native).state.Load()
			linked = append(linked, own.Pods...)
			for _, item := range own.Items() {
				item.Subject += " (" + name + ")"
				items = append(items, item)
			}
		}
	}
	for name := range w.judged {
		if !current.Has(name) {
			w.drop(ctx, name)
		}
	}
	state := row.StateOf(items...)
	state.Pods = linked
	return state
}

// follow starts afresh for each apply, so that no verdict is older than what Tilt last wrote.
func (w *nativeWatch) follow(ctx context.Context, native api.KubernetesApply) *judgedResource {
	name, appliedAt := native.Resource(), native.Status.LastApplyTime.Time
	if judged := w.judged[name]; judged != nil && judged.appliedAt.Equal(appliedAt) {
		return judged
	}
	w.drop(ctx, name)
	judged := &judgedResource{name: name, appliedAt: appliedAt, stop: func() {}, display: w.Display.Pods(w.Row, name)}
	w.judged[name] = judged

	spec, err := customResourcesOf(native)
	if err == nil && len(spec.Objects) == 0 {
		judged.state.Store(&row.State{})
		return judged
	}
	var observer *row.Row
	if err == nil {
		observer, err = row.New(w.Cluster, spec, row.Options{Observe: true, Shared: w.Shared, LinkKinds: w.LinkKinds, Context: w.Tilt.Session.Context, Log: w.Log})
	}
	if err != nil {
		judged.state.Store(new(row.StateOf(row.Item{Subject: "result", Verdict: readiness.Failed, Message: err.Error()})))
		return judged
	}
	judged.state.Store(new(row.Starting()))
	judged.stop = observer.Start(ctx, func(state row.State) {
		judged.state.Store(&state)
		w.changed.Notify()
	})
	return judged
}

func customResourcesOf(native api.KubernetesApply) (row.Spec, error) {
	objects, err := manifest.Read(native.Resource(), []byte(native.Status.ResultYAML))
	spec := row.Spec{Objects: slices.DeleteFunc(objects, func(obj manifest.Object) bool { return manifest.BuiltIn(obj.GroupVersionKind().Group) })}
	spec.Names = load.ArgumentNames
	// Tilt has applied any hook as a plain object.
	for _, obj := range spec.Objects {
		unstructured.RemoveNestedField(obj.Object, "metadata", "annotations", keep.HookAnnotation)
	}
	for _, selector := range native.Spec.Discovery.ExtraSelectors {
		if len(selector.MatchLabels) > 0 {
			spec.Selectors = append(spec.Selectors, selector.MatchLabels)
		}
	}
	return spec, err
}

func (w *nativeWatch) drop(ctx context.Context, name string) {
	if judged := w.judged[name]; judged != nil {
		judged.stop()
		w.warn(ctx, judged.display.ShowLogs(ctx, nil))
		delete(w.judged, name)
	}
}

// showMissedPods adds to a resource's row the linked pods that Tilt's own discovery does not have.
func (w *nativeWatch) showMissedPods(ctx context.Context, judged *judgedResource, own api.Discovery) {
	found := sets.New[types.UID]()
	for _, pod := range own.Status.Pods {
		found.Insert(pod.UID)
	}
	var missed []pods.Pod
	before := judged.firstSeen
	judged.firstSeen = map[types.UID]time.Time{}
	for _, pod := range judged.state.Load().Pods {
		since, known := before[pod.UID]
		if !known {
			since = time.Now()
			time.AfterFunc(missedAfter, w.changed.Notify)
		}
		judged.firstSeen[pod.UID] = since
		if !found.Has(pod.UID) && time.Since(since) >= missedAfter {
			missed = append(missed, pod)
		}
	}
	if len(missed) > 0 && len(found) == 0 && !judged.hinted {
		judged.hinted = true
		w.Log(fmt.Sprintf("Tilt sees none of the pods of %s. Their logs are now on its row; if it stays pending, give it pod_readiness='ignore'.", judged.name))
	}
	w.warn(ctx, judged.display.ShowLogs(ctx, missed))
}

func (w *nativeWatch) warn(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		w.Log("warning: cannot show the pods in Tilt: " + err.Error())
	}
}
