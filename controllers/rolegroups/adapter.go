package rolegroups

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
)

// +kubebuilder:rbac:groups=workloads.x-k8s.io,resources=rolebasedgroups,verbs=patch
// +kubebuilder:rbac:groups=workloads.x-k8s.io,resources=rolebasedgroupscalingadapters,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=workloads.x-k8s.io,resources=rolebasedgroupscalingadapters/status,verbs=update

// adapterReconciler takes the name of a group, and settles all its adapters together: a role can have several, which must not fight.
type adapterReconciler struct {
	client client.Client
	clock  clock.PassiveClock
}

type adapter = rbg.RoleBasedGroupScalingAdapter

func targetOf(_ context.Context, object client.Object) []reconcile.Request {
	return []reconcile.Request{requestFor(object.GetNamespace(), object.(*adapter).Spec.ScaleTargetRef.Name)}
}

func (r *adapterReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var all rbg.RoleBasedGroupScalingAdapterList
	if err := r.client.List(ctx, &all, client.InNamespace(request.Namespace)); err != nil {
		return reconcile.Result{}, err
	}
	slices.SortFunc(all.Items, func(a, b adapter) int { return cmp.Compare(a.Name, b.Name) })
	byRole := map[string][]*adapter{}
	for i, a := range all.Items {
		if target := a.Spec.ScaleTargetRef; target.Name == request.Name && a.DeletionTimestamp == nil {
			byRole[target.Role] = append(byRole[target.Role], &all.Items[i])
		}
	}
	if len(byRole) == 0 {
		return reconcile.Result{}, nil
	}
	var group rbg.RoleBasedGroup
	if err := r.client.Get(ctx, request.NamespacedName, &group); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	var first error
	for role, adapters := range byRole {
		first = cmp.Or(first, r.settle(ctx, &group, role, adapters))
	}
	return reconcile.Result{}, first
}

func (r *adapterReconciler) settle(ctx context.Context, group *rbg.RoleBasedGroup, name string, adapters []*adapter) error {
	at := slices.IndexFunc(group.Spec.Roles, func(role rbg.Role) bool { return role.Name == name })
	if at < 0 || group.DeletionTimestamp != nil {
		var first error
		for _, a := range adapters {
			first = cmp.Or(first, r.writeStatus(ctx, a, rbg.AdapterStatus{Phase: rbg.NotBound, LastScaleTime: a.Status.LastScaleTime}))
		}
		return first
	}
	role := group.Spec.Roles[at]
	replicas := wantedReplicas(role, adapters)
	scaled := replicas != ptr.Deref(role.Replicas, 1)
	if scaled {
		// The list of roles has no merge key that a patch could use, so the index is guarded instead.
		patch := fmt.Appendf(nil, `[{"op":"replace","path":"/metadata/resourceVersion","value":%q},{"op":"add","path":"/spec/roles/%d/replicas","value":%d}]`,
			group.ResourceVersion, at, replicas)
		if err := r.client.Patch(ctx, group, client.RawPatch(types.JSONPatchType, patch)); err != nil {
			return fmt.Errorf("scaling role %s of %s: %w", name, group.Name, err)
		}
	}
	// Every spec is brought into line before any status says that a request has been seen.
	for _, a := range adapters {
		if before := a.DeepCopy(); ptr.Deref(a.Spec.Replicas, -1) != replicas {
			a.Spec.Replicas = &replicas
			if err := r.client.Patch(ctx, a, lockedMergeFrom(before)); err != nil {
				return err
			}
		}
	}
	for _, a := range adapters {
		status := boundStatus(group, role)
		if status.LastScaleTime = a.Status.LastScaleTime; scaled {
			status.LastScaleTime = new(metav1.NewTime(r.clock.Now()))
		}
		if err := r.writeStatus(ctx, a, status); err != nil {
			return err
		}
	}
	return nil
}

// wantedReplicas prefers a request that has not been seen. Otherwise an enabled adapter beats the role, and the role a hand-written one.
// An adapter that is not bound yet asks for nothing.
func wantedReplicas(role rbg.Role, adapters []*adapter) int32 {
	current := ptr.Deref(role.Replicas, 1)
	enabled := role.ScalingAdapter != nil && role.ScalingAdapter.Enable
	standing := current
	for _, a := range adapters {
		switch {
		case a.Status.Phase != rbg.Bound || a.Spec.Replicas == nil:
		case a.Generation != a.Status.ObservedGeneration:
			return *a.Spec.Replicas
		case enabled:
			standing = *a.Spec.Replicas
		}
	}
	return standing
}

func boundStatus(group *rbg.RoleBasedGroup, role rbg.Role) rbg.AdapterStatus {
	selector := labels.Set{rbg.GroupNameLabel: group.Name, rbg.RoleNameLabel: role.Name}
	if role.LeaderWorkerPattern != nil {
		selector[rbg.ComponentIndexLabel] = "0"
	}
	status := rbg.AdapterStatus{Phase: rbg.Bound, Selector: selector.String()}
	for _, counted := range group.Status.RoleStatuses {
		if counted.Name == role.Name {
			status.Replicas, status.ReadyReplicas = counted.Replicas, counted.ReadyReplicas
		}
	}
	return status
}

func (r *adapterReconciler) writeStatus(ctx context.Context, a *adapter, status rbg.AdapterStatus) error {
	if status.ObservedGeneration = a.Generation; equality.Semantic.DeepEqual(status, a.Status) {
		return nil
	}
	a.Status = status
	return client.IgnoreNotFound(r.client.Status().Update(ctx, a))
}
