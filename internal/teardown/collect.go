package teardown

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kinds"
	"github.com/crdlink/crdlink/internal/manifest"
)

// collectorLag is well over the 30 s that the garbage collector takes to learn of a new kind.
const collectorLag = 2 * time.Minute

// commonlyOwned are the built-in kinds that operators create for their objects.
var commonlyOwned = map[string][]string{
	"":                          {"Pod", "Service", "ConfigMap", "Secret", "ServiceAccount", "PersistentVolumeClaim"},
	"apps":                      {"Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ControllerRevision"},
	"batch":                     {"Job", "CronJob"},
	"autoscaling":               {"HorizontalPodAutoscaler"},
	"networking.k8s.io":         {"Ingress", "NetworkPolicy"},
	"policy":                    {"PodDisruptionBudget"},
	"rbac.authorization.k8s.io": {"Role", "RoleBinding"},
}

// collect does the garbage collector's work for deleted objects of a new kind. If their CRD went
// before the collector had learnt of it, as after a short `tilt ci`, what they owned would stay for ever.
func (r *run) collect(ctx context.Context, deleted []target) error {
	namespaces, groups := sets.New[string](), sets.New[string]()
	for _, t := range deleted {
		if kind, err := r.resolve(ctx, t.ref.GroupKind()); err == nil && time.Since(kind.Registered) < collectorLag {
			namespaces.Insert(t.ref.Namespace)
			groups.Insert(t.ref.Group)
		}
	}
	if len(groups) == 0 {
		return nil
	}
	searched, err := r.ownableKinds(ctx, groups)
	if err != nil {
		return err
	}
	// One generation at a time, so that an object's finalizer still has what the object owns.
	for tried, more := sets.New[types.UID](), true; more; {
		var garbage []target
		for _, kind := range searched {
			for namespace := range namespaces {
				instances, err := r.instances(ctx, kind, namespace)
				if err != nil && !apierrors.IsForbidden(err) {
					return err
				}
				for _, t := range instances {
					if t.unmarked = true; !tried.Has(t.live.UID) && r.orphanedIn(ctx, t, groups) {
						garbage = append(garbage, t)
						tried.Insert(t.live.UID)
					}
				}
			}
		}
		if err := r.removeAndWait(ctx, garbage); err != nil {
			return err
		}
		more = slices.ContainsFunc(garbage, func(t target) bool { return !manifest.BuiltIn(t.ref.Group) })
	}
	return nil
}

// orphanedIn reports whether all of t's owners are gone, and one was of groups. It does not ask that we
// deleted that one: a collector that knows only some of a group's kinds may have taken an owner in between.
func (r *run) orphanedIn(ctx context.Context, t target, groups sets.Set[string]) bool {
	owners := t.live.OwnerReferences
	return slices.ContainsFunc(owners, func(ref metav1.OwnerReference) bool {
		return groups.Has(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).Group)
	}) && !slices.ContainsFunc(owners, func(ref metav1.OwnerReference) bool {
		owner, err := r.owner(ctx, ref, t.ref.Namespace)
		return !apierrors.IsNotFound(err) && (err != nil || owner.live.UID == ref.UID)
	})
}

func (r *run) ownableKinds(ctx context.Context, groups sets.Set[string]) ([]kinds.Kind, error) {
	var found []kinds.Kind
	for group := range groups {
		served, err := r.catalog.InGroup(ctx, group)
		if err != nil {
			return nil, err
		}
		found = append(found, served...)
	}
	for group, names := range commonlyOwned {
		for _, name := range names {
			kind, err := r.resolve(ctx, schema.GroupKind{Group: group, Kind: name})
			if err == nil {
				found = append(found, kind)
			} else if !kinds.Absent(err) {
				return nil, err
			}
		}
	}
	return found, nil
}
