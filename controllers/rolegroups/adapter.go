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
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/controllers/internal/reconciling"
)

// +kubebuilder:rbac:groups=workloads.x-k8s.io,resources=rolebasedgroups,verbs=patch
// +kubebuilder:rbac:groups=workloads.x-k8s.io,resources=rolebasedgroupscalingadapters,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=workloads.x-k8s.io,resources=rolebasedgroupscalingadapters/status,verbs=update

type adapter = rbg.RoleBasedGroupScalingAdapter

func targetOf(_ context.Context, object client.Object) []reconcile.Request {
	return []reconcile.Request{requestFor(object.GetNamespace(), object.(*adapter).Spec.ScaleTargetRef.Name)}
}

// settleAdapters takes all of a role's adapters together, so that they do not fight. It updates group, which is empty if there is none.
func (r *reconciler) settleAdapters(ctx context.Context, key client.ObjectKey, group *rbg.RoleBasedGroup) (first error) {
	var all rbg.RoleBasedGroupScalingAdapterList
	if err := r.client.List(ctx, &all, client.InNamespace(key.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	slices.SortFunc(all.Items, func(a, b adapter) int { return cmp.Compare(a.Name, b.Name) })
	byRole := map[int][]*adapter{}
	for _, a := range all.Items {
		target := a.Spec.ScaleTargetRef
		if target.Name != key.Name || a.DeletionTimestamp != nil {
			continue
		}
		if at := slices.IndexFunc(group.Spec.Roles, func(role rbg.Role) bool { return role.Name == target.Role }); at >= 0 && group.DeletionTimestamp == nil {
			byRole[at] = append(byRole[at], a.DeepCopy())
		} else {
			first = cmp.Or(first, r.writeAdapterStatus(ctx, a.DeepCopy(), rbg.AdapterStatus{Phase: rbg.NotBound, LastScaleTime: a.Status.LastScaleTime}))
		}
	}
	for at, adapters := range byRole {
		first = cmp.Or(first, r.settleRole(ctx, group, at, adapters))
	}
	return first
}

func (r *reconciler) settleRole(ctx context.Context, group *rbg.RoleBasedGroup, at int, adapters []*adapter) error {
	role := group.Spec.Roles[at]
	replicas := wantedReplicas(role, adapters)
	scaled := replicas != ptr.Deref(role.Replicas, 1)
	if scaled {
		// The list of roles has no merge key that a patch could use, so the index is guarded instead.
		patch := fmt.Appendf(nil, `[{"op":"replace","path":"/metadata/resourceVersion","value":%q},{"op":"add","path":"/spec/roles/%d/replicas","value":%d}]`,
			group.ResourceVersion, at, replicas)
		if err := r.client.Patch(ctx, group, client.RawPatch(types.JSONPatchType, patch)); err != nil {
			return fmt.Errorf("scaling role %s of %s: %w", role.Name, group.Name, err)
		}
		if !slices.ContainsFunc(adapters, func(a *adapter) bool { return a.Generation != a.Status.ObservedGeneration }) {
			reconciling.Warn(ctx, r.events, group, "EditUndone",
				fmt.Sprintf("role %s keeps the %d replicas of its adapter; scale that instead, or remove scalingAdapter.enable", role.Name, replicas))
		}
	}
	// Every spec is brought into line before any status says that a request has been seen.
	for _, a := range adapters {
		if before := a.DeepCopy(); ptr.Deref(a.Spec.Replicas, -1) != replicas {
			a.Spec.Replicas = new(replicas)
			if err := r.client.Patch(ctx, a, reconciling.PatchFrom(before)); client.IgnoreNotFound(err) != nil {
				return fmt.Errorf("updating adapter %s: %w", a.Name, err)
			}
		}
	}
	for _, a := range adapters {
		status := boundStatus(group, role)
		status.LastScaleTime = a.Status.LastScaleTime
		if scaled {
			status.LastScaleTime = new(metav1.Now())
		}
		if err := r.writeAdapterStatus(ctx, a, status); err != nil {
			return err
		}
	}
	return nil
}

// wantedReplicas prefers a request that has not been seen. Otherwise, with enable set the adapters beat the role, and without it the role wins.
func wantedReplicas(role rbg.Role, adapters []*adapter) int32 {
	current := ptr.Deref(role.Replicas, 1)
	standing := current
	granted := false
	for _, a := range adapters {
		switch {
		case !bound(a) || a.Spec.Replicas == nil:
		case a.Generation == a.Status.ObservedGeneration:
			standing = *a.Spec.Replicas
		case *a.Spec.Replicas == current:
			granted = true
		default:
			return *a.Spec.Replicas
		}
	}
	if granted || role.ScalingAdapter == nil || !role.ScalingAdapter.Enable {
		return current
	}
	return standing
}

// bound goes by the selector, which names the role: an adapter that was turned to another must not bring its count along.
func bound(a *adapter) bool {
	selected, _ := labels.ConvertSelectorToLabelsMap(a.Status.Selector) // a spoilt one names no role
	return selected[rbg.GroupNameLabel] == a.Spec.ScaleTargetRef.Name && selected[rbg.RoleNameLabel] == a.Spec.ScaleTargetRef.Role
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

func (r *reconciler) writeAdapterStatus(ctx context.Context, a *adapter, status rbg.AdapterStatus) error {
	status.ObservedGeneration = a.Generation
	if equality.Semantic.DeepEqual(status, a.Status) {
		return nil
	}
	a.Status = status
	return client.IgnoreNotFound(r.client.Status().Update(ctx, a))
}
