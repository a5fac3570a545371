package stages

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/apis/kwok/v1alpha1"
	"github.com/crdlink/crdlink/controllers/stages/internal/language"
	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
	"github.com/crdlink/crdlink/internal/kube/kinds"
)

// clusterStages follows the Stage objects of a cluster, which need not have their CRD. Only runSchedulers uses it.
type clusterStages struct {
	resource objects.Resource
	watch    *stageWatch
	cancel   context.CancelFunc
}

// clusterStage is a Stage object with the outcome of compiling it: either stage or problem.
type clusterStage struct {
	meta    metav1.ObjectMeta
	status  v1alpha1.StageStatus
	stage   *language.Stage
	problem error
}

// follow starts or stops the watch as the Stage CRD comes and goes.
func (s *clusterStages) follow(ctx context.Context, c *controller) error {
	resource, err := objects.Resolve(ctx, c.catalog, v1alpha1.GroupVersion.WithKind("Stage"))
	if err != nil && !kinds.Absent(err) {
		return err
	}
	if resource == s.resource {
		return nil
	}
	if s.cancel != nil {
		s.cancel()
	}
	*s = clusterStages{resource: resource}
	if resource != (objects.Resource{}) {
		watch := &stageWatch{controller: c, entries: map[types.UID]*clusterStage{}}
		s.watch = watch
		ctx, s.cancel = context.WithCancel(ctx)
		c.tasks.Go(func() { c.client.Watch(ctx, resource, watch) })
	}
	return nil
}

func (s *clusterStages) snapshot() []*clusterStage {
	if s.watch == nil {
		return nil
	}
	s.watch.mu.Lock()
	defer s.watch.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.watch.entries), func(a, b *clusterStage) int { return cmp.Compare(a.meta.Name, b.meta.Name) })
}

// publish says on a Stage whether it is in force.
func (s *clusterStages) publish(ctx context.Context, client objects.Client, entry *clusterStage, served bool) error {
	status := entry.wantedStatus(served)
	if equality.Semantic.DeepEqual(status, entry.status) {
		return nil
	}
	body, err := json.Marshal(map[string]any{"metadata": metav1.ObjectMeta{ResourceVersion: entry.meta.ResourceVersion}, "status": status})
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		_, err = client.Patch(ctx, objects.Target{Resource: s.resource, Name: entry.meta.Name, Subresource: "status"}, types.MergePatchType, body)
	}
	if err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
		return fmt.Errorf("writing the status of Stage %q: %w", entry.meta.Name, err)
	}
	// The watch replaces this entry; until then, another pass need not write again.
	entry.status = status
	return nil
}

func (e *clusterStage) wantedStatus(served bool) v1alpha1.StageStatus {
	status := *e.status.DeepCopy()
	status.ObservedGeneration = e.meta.Generation
	set := func(kind string, value metav1.ConditionStatus, reason, message string) {
		meta.SetStatusCondition(&status.Conditions, metav1.Condition{
			Type: kind, Status: value, Reason: reason, Message: abridge(message), ObservedGeneration: e.meta.Generation,
		})
	}
	problem := e.problem
	ready := metav1.ConditionTrue
	reason, message := v1alpha1.ReasonLoaded, "in force"
	if problem == nil && !served {
		kind := e.stage.Kind
		ready = metav1.ConditionFalse
		reason = v1alpha1.ReasonAwaitingKind
		message = awaiting(kind)
		// No CRD can supply the kind, since the group of one has a dot.
		if !strings.Contains(kind.Group, ".") {
			problem = fmt.Errorf("spec.resourceRef: the cluster has no %s in %s; kubectl api-resources lists each kind with its apiVersion", kind.Kind, kind.GroupVersion())
		}
	}
	if problem != nil {
		set(v1alpha1.ConditionReady, metav1.ConditionFalse, v1alpha1.ReasonInvalid, problem.Error())
		set(v1alpha1.ConditionStalled, metav1.ConditionTrue, v1alpha1.ReasonInvalid, problem.Error())
		return status
	}
	set(v1alpha1.ConditionReady, ready, reason, strings.Join(append([]string{message}, e.stage.Warnings...), "; "))
	meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionStalled)
	return status
}

// stageWatch compiles each generation of a Stage object once.
type stageWatch struct {
	controller *controller

	mu      sync.Mutex
	entries map[types.UID]*clusterStage
	listed  atomic.Bool
}

func (w *stageWatch) Changed(packed *objects.Packed) {
	object := packed.Unpack()
	var head struct {
		Metadata metav1.ObjectMeta    `json:"metadata"`
		Status   v1alpha1.StageStatus `json:"status"`
	}
	data, err := json.Marshal(object.Object)
	if err == nil {
		err = json.Unmarshal(data, &head)
	}
	entry := &clusterStage{meta: head.Metadata, status: head.Status, problem: err}

	defer w.controller.notify()
	w.mu.Lock()
	defer w.mu.Unlock()
	if old := w.entries[object.GetUID()]; old != nil && old.meta.Generation == entry.meta.Generation {
		entry.stage, entry.problem = old.stage, old.problem
	} else if err == nil {
		entry.stage, entry.problem = compile(object.Object, w.controller.objectOptions)
		if entry.problem != nil {
			w.controller.log.Error(entry.problem, "Refused a Stage", "stage", object.GetName())
			w.controller.warn(object.GetName(), "refused: "+abridge(entry.problem.Error()))
		} else if warnings := entry.stage.Warnings; len(warnings) > 0 {
			w.controller.warn(object.GetName(), abridge(strings.Join(warnings, "; ")))
		}
	}
	w.entries[object.GetUID()] = entry
}

func (w *stageWatch) Deleted(uid types.UID) {
	defer w.controller.notify()
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.entries, uid)
}

func (w *stageWatch) Listed() {
	w.listed.Store(true)
	w.controller.notify()
}
