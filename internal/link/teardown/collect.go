package teardown

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/teardown/plan"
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
func (p *pass) collect(ctx context.Context, deleted []plan.Object) error {
	namespaces, groups := sets.New[string](), sets.New[string]()
	for _, object := range deleted {
		if kind, err := p.resolve(ctx, object.Ref.GroupKind()); err == nil && time.Since(kind.Registered) < collectorLag {
			namespaces.Insert(object.Ref.Namespace)
			groups.Insert(object.Ref.Group)
		}
	}
	if len(groups) == 0 {
		return nil
	}
	searched, err := p.ownableKinds(ctx, groups)
	if err != nil {
		return err
	}
	// One generation at a time, so that an object's finalizer still has what the object owns.
	tried := sets.New[types.UID]()
	for {
		var garbage []plan.Object
		for _, kind := range searched {
			for namespace := range namespaces {
				instances, err := p.instances(ctx, kind, namespace)
				if err != nil && !apierrors.IsForbidden(err) {
					return err
				}
				for _, instance := range instances {
					if !tried.Has(instance.Meta.UID) && p.orphanedIn(ctx, instance, groups) {
						garbage = append(garbage, instance)
						tried.Insert(instance.Meta.UID)
					}
				}
			}
		}
		if err := p.removeAndWait(ctx, garbage); err != nil {
			return err
		}
		if !slices.ContainsFunc(garbage, func(object plan.Object) bool { return !manifest.BuiltIn(object.Ref.Group) }) {
			return nil
		}
	}
}

func (p *pass) ownableKinds(ctx context.Context, groups sets.Set[string]) ([]kinds.Kind, error) {
	var found []kinds.Kind
	for group := range groups {
		served, err := p.Catalog.InGroup(ctx, group)
		if err != nil {
			return nil, err
		}
		found = append(found, served...)
	}
	for group, names := range commonlyOwned {
		for _, name := range names {
			kind, err := p.resolve(ctx, schema.GroupKind{Group: group, Kind: name})
			if err == nil {
				found = append(found, kind)
			} else if !kinds.Absent(err) {
				return nil, err
			}
		}
	}
	return found, nil
}
