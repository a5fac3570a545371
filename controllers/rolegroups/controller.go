// Package rolegroups runs RoleBasedGroups, with their sets, policies, profiles and scaling adapters. A group owns its pods directly.
package rolegroups

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/controllers/internal/reconciling"
	"github.com/crdlink/crdlink/controllers/rolegroups/internal/desired"
)

//go:generate go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0 rbac:roleName=crdlink paths=. output:rbac:dir=../../config/deploy/rolegroups

// batchDelay lets a burst of pod events share one pass, whose cost grows with the group.
const batchDelay = 25 * time.Millisecond

// Options are the controller's settings.
type Options struct {
	// Namespace is the only one watched. Empty means all.
	Namespace string
	// Volcano picks that scheduler's PodGroups, and not those of scheduler-plugins.
	Volcano bool
	// PortCount numbers, from FirstPort up, can be allocated. With none, a group may not ask for one.
	FirstPort, PortCount int32
	// AwaitCRD returns once a CRD's kind is served. A missing one holds up only the groups that need it.
	AwaitCRD func(ctx context.Context, name string) error
}

// Setup adds the controller to a manager that is running, and returns once it has listed its objects.
// The manager's scheme must have the v1alpha2 types.
func Setup(ctx context.Context, mgr manager.Manager, o Options) error {
	ours, err := labels.Parse(rbg.GroupNameLabel)
	if err != nil {
		return err
	}
	group := &rbg.RoleBasedGroup{}
	adapter := &rbg.RoleBasedGroupScalingAdapter{}
	pod := &corev1.Pod{}
	configMap := &corev1.ConfigMap{}
	revision := &appsv1.ControllerRevision{}
	service := &corev1.Service{}
	options := cache.Options{
		DefaultNamespaces: map[string]cache.Config{o.Namespace: {}},
		ByObject:          map[client.Object]cache.ByObject{pod: {Label: ours}, configMap: {Label: ours}, revision: {Label: ours}},
	}
	c, err := reconciling.StartCache(ctx, mgr, options, group, adapter, pod, configMap, revision, service)
	if err != nil {
		return fmt.Errorf("watching groups and their objects: %w", err)
	}
	watch := func(kind client.Object, h handler.EventHandler, only ...predicate.Predicate) source.Source {
		return source.Kind(c.GetCache(), kind, h, only...)
	}
	live, err := reconciling.LiveClient(c)
	if err != nil {
		return err
	}
	r := &reconciler{
		client: c.GetClient(), cache: c.GetCache(), live: live, events: mgr.GetEventRecorder("rolegroup-controller"),
		scheduler: desired.SchedulerPlugins, ports: &portRange{first: o.FirstPort, count: o.PortCount},
		policies: reconciling.NewGate(), profiles: reconciling.NewGate(), podGroups: reconciling.NewGate(),
	}
	if o.Volcano {
		r.scheduler = desired.Volcano
	}
	sets := reconciling.NewGate()
	set := &rbg.RoleBasedGroupSet{}
	policy := &rbg.CoordinatedPolicy{}
	profile := &rbg.ClusterEngineRuntimeProfile{}
	podGroup := r.podGroupMetadata()
	openWith := func(gate reconciling.Gate, crd string, kind client.Object) error {
		return gate.OpenWhenListed(ctx, mgr, c, func(ctx context.Context) error { return o.AwaitCRD(ctx, crd) }, kind)
	}
	itself := &handler.EnqueueRequestForObject{}
	edited := predicate.GenerationChangedPredicate{}
	return errors.Join(
		reconciling.Add(ctx, mgr, "rolebasedgroup", r,
			watch(group, itself),
			watch(pod, batched(groupOf)), watch(configMap, batched(groupOf)), watch(revision, batched(groupOf)),
			watch(adapter, handler.EnqueueRequestsFromMapFunc(targetOf)),
			watch(service, handler.EnqueueRequestsFromMapFunc(r.mayNeedService)),
			watch(group, handler.EnqueueRequestsFromMapFunc(r.ports.waiting)), watch(pod, handler.EnqueueRequestsFromMapFunc(r.ports.waiting), deletions),
			// A policy and a PodGroup have their group's name.
			r.policies.Source(watch(policy, itself)),
			r.podGroups.Source(watch(podGroup, itself, predicate.Or[client.Object](edited, predicate.AnnotationChangedPredicate{}))),
			r.podGroups.Source(watch(group, itself, predicate.NewPredicateFuncs(func(group client.Object) bool { return desired.WantsGang(group) }))),
			r.profiles.Source(watch(profile, handler.EnqueueRequestsFromMapFunc(r.usingProfile), edited))),
		reconciling.Add(ctx, mgr, "rolebasedgroupset", setReconciler{r}, sets.Source(watch(set, itself)), sets.Source(watch(group, batched(setOf)))),
		reconciling.Add(ctx, mgr, "profile", profileReconciler{r},
			r.profiles.Source(watch(profile, itself)), &r.followed, watch(group, handler.EnqueueRequestsFromMapFunc(r.profilesOf), edited)),
		openWith(sets, "rolebasedgroupsets."+rbg.GroupVersion.Group, set),
		openWith(r.policies, "coordinatedpolicies."+rbg.GroupVersion.Group, policy),
		openWith(r.profiles, "clusterengineruntimeprofiles."+rbg.GroupVersion.Group, profile),
		openWith(r.podGroups, r.scheduler.PodGroupCRD(), podGroup),
	)
}

var deletions = predicate.Funcs{
	CreateFunc: func(event.CreateEvent) bool { return false },
	UpdateFunc: func(event.UpdateEvent) bool { return false },
}

// groupOf goes by name, not by owner, so that a group hears when its predecessor's objects make way.
func groupOf(object client.Object) string { return object.GetLabels()[rbg.GroupNameLabel] }

// batched asks for a pass over the object that nameOf finds in the same namespace, if it finds one.
func batched(nameOf func(client.Object) string) handler.EventHandler {
	type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]
	add := func(q queue, object client.Object) {
		if name := nameOf(object); name != "" {
			q.AddAfter(requestFor(object.GetNamespace(), name), batchDelay)
		}
	}
	return handler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, q queue) { add(q, e.Object) },
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, q queue) { add(q, e.ObjectOld); add(q, e.ObjectNew) },
		DeleteFunc: func(_ context.Context, e event.DeleteEvent, q queue) { add(q, e.Object) },
	}
}

// mayNeedService covers Services that are not ours too, since one of those may be serving a role.
func (r *reconciler) mayNeedService(ctx context.Context, service client.Object) []reconcile.Request {
	return r.groupsWhere(ctx, service.GetNamespace(), func(group *rbg.RoleBasedGroup) bool { return strings.HasPrefix(service.GetName(), "s-"+group.Name+"-") })
}

func (r *reconciler) groupsWhere(ctx context.Context, namespace string, holds func(*rbg.RoleBasedGroup) bool) (requests []reconcile.Request) {
	var groups rbg.RoleBasedGroupList
	// A cache that has synced does not fail a list.
	_ = r.cache.List(ctx, &groups, client.InNamespace(namespace), client.UnsafeDisableDeepCopy)
	for i := range groups.Items {
		if group := &groups.Items[i]; holds(group) {
			requests = append(requests, requestFor(group.Namespace, group.Name))
		}
	}
	return requests
}

// getOptional reads an object of a kind that may not be served, and reports whether it exists. Until the gate opens it
// asks the API server, or a restart would go on for a moment as if there were no such object. Without the right to ask,
// as under the role of an earlier release, there is none.
func (r *reconciler) getOptional(ctx context.Context, gate reconciling.Gate, key client.ObjectKey, object client.Object) (bool, error) {
	from := r.live
	if gate.IsOpen() {
		from = r.client
	}
	err := from.Get(ctx, key, object)
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) || apierrors.IsForbidden(err) {
		return false, nil
	}
	return err == nil, err
}

func requestFor(namespace, name string) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKey{Namespace: namespace, Name: name}}
}
