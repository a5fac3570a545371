package stages

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/apis/kwok/v1alpha1"
	"github.com/crdlink/crdlink/controllers/stages/internal/language"
	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
	"github.com/crdlink/crdlink/controllers/stages/internal/rules"
	"github.com/crdlink/crdlink/internal/kube/kinds"
)

const stageKind = "Stage"

// clusterObjects follows a cluster's Stages, or its rules of one kind. It need not have their CRD. Only runSchedulers uses it.
type clusterObjects struct {
	kind     string
	resource objects.Resource
	watch    *objectWatch
	cancel   context.CancelFunc
	// statusRefused is set once that missing right has been named.
	statusRefused bool
}

// clusterObject is one with the outcome of compiling it: stage, rule or problem.
type clusterObject struct {
	meta    metav1.ObjectMeta
	status  v1alpha1.StageStatus
	stage   *language.Stage
	rule    *rules.Rule
	problem error
	// forbidden is set for a Stage whose kind the controller may not list.
	forbidden bool
	// shadowed is set for a rule that another comes before.
	shadowed bool
}

// follow starts or stops the watch as the CRD comes and goes.
func (s *clusterObjects) follow(ctx context.Context, c *controller) error {
	resource, err := objects.Resolve(ctx, c.catalog, v1alpha1.GroupVersion.WithKind(s.kind))
	if err != nil && !kinds.Absent(err) {
		return err
	}
	if resource == s.resource {
		return nil
	}
	if s.cancel != nil {
		s.cancel()
	}
	*s = clusterObjects{kind: s.kind, resource: resource}
	if resource != (objects.Resource{}) {
		watch := &objectWatch{controller: c, entries: map[types.UID]*clusterObject{}}
		s.watch = watch
		ctx, s.cancel = context.WithCancel(ctx)
		c.tasks.Go(func() { c.client.Watch(ctx, resource, watch) })
	}
	return nil
}

func (s *clusterObjects) snapshot() []*clusterObject {
	if s.watch == nil {
		return nil
	}
	s.watch.mu.Lock()
	defer s.watch.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.watch.entries), func(a, b *clusterObject) int {
		return cmp.Or(cmp.Compare(a.meta.Name, b.meta.Name), cmp.Compare(a.meta.Namespace, b.meta.Namespace))
	})
}

func (s *clusterObjects) isListed() bool { return s.watch == nil || s.watch.listed.Load() }

// publish says on an object whether it is in force.
func (s *clusterObjects) publish(ctx context.Context, client objects.Client, entry *clusterObject, served bool) error {
	status := entry.wantedStatus(served)
	if equality.Semantic.DeepEqual(status, entry.status) {
		return nil
	}
	body, err := json.Marshal(map[string]any{"metadata": metav1.ObjectMeta{ResourceVersion: entry.meta.ResourceVersion}, "status": status})
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		_, err = client.Patch(ctx, objects.Target{Resource: s.resource, Namespace: entry.meta.Namespace, Name: entry.meta.Name, Subresource: "status"}, types.MergePatchType, body)
	}
	switch {
	case apierrors.IsForbidden(err) && !s.statusRefused:
		s.statusRefused = true
		logr.FromContextOrDiscard(ctx).Error(err, "Going on without writing the status of a kind", "kind", s.kind)
	case err != nil && !apierrors.IsForbidden(err) && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err):
		return fmt.Errorf("writing the status of %s %q: %w", s.kind, entry.meta.Name, err)
	}
	// The watch replaces this entry; until then, another pass need not write again.
	entry.status = status
	return nil
}

func (e *clusterObject) wantedStatus(served bool) v1alpha1.StageStatus {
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
	if e.shadowed {
		problem = errors.New("a rule from --stages, or an object with an earlier name, is for the same pod or path; remove one")
	}
	if e.forbidden {
		ready = metav1.ConditionFalse
		reason = v1alpha1.ReasonAwaitingKind
		message = "not in force until the controller may list and watch " + e.stage.Kind.Kind + "; grant that to its ServiceAccount"
	}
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
		reason = v1alpha1.ReasonInvalid
		if errors.As(problem, new(*rules.DeniedError)) {
			reason = v1alpha1.ReasonHostAccessDenied
		}
		set(v1alpha1.ConditionReady, metav1.ConditionFalse, reason, problem.Error())
		set(v1alpha1.ConditionStalled, metav1.ConditionTrue, reason, problem.Error())
		return status
	}
	set(v1alpha1.ConditionReady, ready, reason, strings.Join(append([]string{message}, e.warnings()...), "; "))
	meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionStalled)
	return status
}

func (e *clusterObject) warnings() []string {
	if e.rule != nil {
		return e.rule.Warnings
	}
	return e.stage.Warnings
}

// objectWatch compiles each generation of an object once.
type objectWatch struct {
	controller *controller

	mu      sync.Mutex
	entries map[types.UID]*clusterObject
	listed  atomic.Bool
}

func (w *objectWatch) Changed(packed *objects.Packed) {
	object := packed.Unpack()
	var head struct {
		Metadata metav1.ObjectMeta    `json:"metadata"`
		Status   v1alpha1.StageStatus `json:"status"`
	}
	data, err := json.Marshal(object.Object)
	if err == nil {
		err = json.Unmarshal(data, &head)
	}
	entry := &clusterObject{meta: head.Metadata, status: head.Status, problem: err}

	defer w.controller.notify()
	w.mu.Lock()
	defer w.mu.Unlock()
	if old := w.entries[object.GetUID()]; old != nil && old.meta.Generation == entry.meta.Generation {
		entry.stage, entry.rule, entry.problem = old.stage, old.rule, old.problem
	} else if err == nil {
		w.compile(entry, object)
	}
	w.entries[object.GetUID()] = entry
}

func (w *objectWatch) compile(entry *clusterObject, object *objects.Object) {
	c := w.controller
	name := object.GetName()
	if object.GetKind() == stageKind {
		entry.stage, entry.problem = compile(object.Object, c.objectOptions)
	} else {
		name = describe(object)
		entry.rule, entry.problem = compileRule(object, c.objectAccess)
	}
	if entry.problem != nil {
		c.log.Error(entry.problem, "Refused a "+object.GetKind(), strings.ToLower(object.GetKind()), object.GetName())
		c.warn(name, "refused: "+abridge(entry.problem.Error()))
	} else if warnings := entry.warnings(); len(warnings) > 0 {
		c.warn(name, abridge(strings.Join(warnings, "; ")))
	}
}

// Forbidden lets all else go on. The watch keeps trying, so the objects count once the right is granted.
func (w *objectWatch) Forbidden() { w.Listed() }

func (w *objectWatch) Deleted(uid types.UID) {
	defer w.controller.notify()
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.entries, uid)
}

func (w *objectWatch) Listed() {
	w.listed.Store(true)
	w.controller.notify()
}
