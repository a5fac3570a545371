// Package rolegroups runs RoleBasedGroups and their scaling adapters. A group owns its pods directly.
package rolegroups

import (
	"context"
	"fmt"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/controllers/internal/reconciling"
)

//go:generate go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0 rbac:roleName=crdlink paths=. output:rbac:dir=../../config/deploy/rolegroups

// batchDelay lets a burst of pod events share one pass, whose cost grows with the group.
const batchDelay = 25 * time.Millisecond

// Setup adds the controller to a manager that is running, and returns once it has listed its objects.
// The manager's scheme must have the v1alpha2 types. An empty namespace means all.
func Setup(ctx context.Context, mgr manager.Manager, namespace string) error {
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
		DefaultNamespaces: map[string]cache.Config{namespace: {}},
		ByObject:          map[client.Object]cache.ByObject{pod: {Label: ours}, configMap: {Label: ours}, revision: {Label: ours}},
	}
	c, err := reconciling.StartCache(ctx, mgr, options, group, adapter, pod, configMap, revision, service)
	if err != nil {
		return fmt.Errorf("watching groups and their objects: %w", err)
	}
	watch := func(kind client.Object, h handler.EventHandler) source.Source {
		return source.Kind(c.GetCache(), kind, h)
	}
	r := &reconciler{client: c.GetClient(), live: c.GetAPIReader(), events: mgr.GetEventRecorder("rolegroup-controller")}
	return reconciling.Add(ctx, mgr, "rolebasedgroup", r,
		watch(group, &handler.EnqueueRequestForObject{}),
		watch(pod, byGroupLabel()), watch(configMap, byGroupLabel()), watch(revision, byGroupLabel()),
		watch(adapter, handler.EnqueueRequestsFromMapFunc(targetOf)),
		watch(service, handler.EnqueueRequestsFromMapFunc(r.mayNeedService)))
}

// byGroupLabel goes by name, not by owner, so that a group hears when its predecessor's objects make way.
func byGroupLabel() handler.EventHandler {
	type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]
	add := func(q queue, object client.Object) {
		if name := object.GetLabels()[rbg.GroupNameLabel]; name != "" {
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
func (r *reconciler) mayNeedService(ctx context.Context, service client.Object) (requests []reconcile.Request) {
	var groups rbg.RoleBasedGroupList
	// A cache that has synced does not fail a list.
	_ = r.client.List(ctx, &groups, client.InNamespace(service.GetNamespace()), client.UnsafeDisableDeepCopy, client.DisableReadYourWritesConsistency)
	for _, group := range groups.Items {
		if strings.HasPrefix(service.GetName(), "s-"+group.Name+"-") {
			requests = append(requests, requestFor(group.Namespace, group.Name))
		}
	}
	return requests
}

func requestFor(namespace, name string) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKey{Namespace: namespace, Name: name}}
}
