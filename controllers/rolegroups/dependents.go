package rolegroups

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/controllers/internal/reconciling"
	"github.com/crdlink/crdlink/controllers/rolegroups/internal/desired"
)

// +kubebuilder:rbac:groups="",resources=services,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get;list;watch;create;patch
// +kubebuilder:rbac:groups=workloads.x-k8s.io,resources=rolebasedgroupscalingadapters,verbs=create;delete

// ensureDependents keeps the objects that pods rely on. A role that lacks one starts nothing.
func (p *pass) ensureDependents(ctx context.Context, wanted *desired.Group) {
	file := wanted.ConfigMap()
	p.note("", ensure(ctx, p, "ConfigMap", file, func(live *corev1.ConfigMap) { live.Data = labels.Merge(live.Data, file.Data) }))
	for _, role := range wanted.Roles {
		if p.problems[role.Name] == nil { // a stored revision is one that has been checked
			p.note(role.Name, p.storeRevision(ctx, role))
		}
		p.note(role.Name, p.ensureService(ctx, role))
		if adapter := role.ScalingAdapter(); adapter != nil {
			p.note(role.Name, p.ensureAdapter(ctx, adapter))
		}
	}
}

// ensure creates an object, or has correct bring the live one up to date.
func ensure[T any, P interface {
	*T
	client.Object
}](ctx context.Context, p *pass, kind string, wanted P, correct func(live P)) error {
	live := P(new(T))
	if err := p.client.Get(ctx, client.ObjectKeyFromObject(wanted), live); apierrors.IsNotFound(err) {
		return p.create(ctx, kind, wanted.DeepCopyObject().(P))
	} else if err != nil {
		return err
	}
	if !metav1.IsControlledBy(live, p.group) {
		return p.inTheWay(kind, live)
	}
	before := live.DeepCopyObject().(P)
	live.SetLabels(labels.Merge(live.GetLabels(), wanted.GetLabels()))
	correct(live)
	if equality.Semantic.DeepEqual(before, live) {
		return nil
	}
	if err := p.client.Patch(ctx, live, reconciling.PatchFrom(before)); err != nil {
		return fmt.Errorf("updating %s %s: %w", kind, wanted.GetName(), err)
	}
	return nil
}

// ensureService accepts a headless Service that the user made, as manifests that need names before their pods do have one.
func (p *pass) ensureService(ctx context.Context, role *desired.Role) error {
	wanted := role.Service()
	var live corev1.Service
	if p.client.Get(ctx, client.ObjectKeyFromObject(wanted), &live) == nil && len(live.OwnerReferences) == 0 && live.Spec.ClusterIP == corev1.ClusterIPNone {
		if p.group.Status.ObservedGeneration != p.group.Generation {
			p.warn(ctx, "ForeignService", fmt.Sprintf("Service %s was there already, and is left as it is; pods have names in DNS only if it selects them", live.Name))
		}
		selected := func(pod *corev1.Pod) bool {
			return labels.SelectorFromValidatedSet(live.Spec.Selector).Matches(labels.Set(pod.Labels))
		}
		if pods := p.pods[role.Name]; len(pods) > 0 && !slices.ContainsFunc(pods, selected) {
			p.warnings = append(p.warnings, fmt.Sprintf("role %s: Service %s selects none of its pods, so they have no names in DNS; delete it, or have it select %s",
				role.Name, live.Name, labels.Set(wanted.Spec.Selector)))
		}
		return nil
	}
	return ensure(ctx, p, "Service", wanted, func(live *corev1.Service) {
		live.Spec.Selector = wanted.Spec.Selector
		live.Spec.PublishNotReadyAddresses = true
	})
}

// ensureAdapter accepts a hand-written one that has the same name and target.
func (p *pass) ensureAdapter(ctx context.Context, wanted *rbg.RoleBasedGroupScalingAdapter) error {
	var live rbg.RoleBasedGroupScalingAdapter
	if p.client.Get(ctx, client.ObjectKeyFromObject(wanted), &live) == nil && len(live.OwnerReferences) == 0 && live.Spec.ScaleTargetRef == wanted.Spec.ScaleTargetRef {
		return nil
	}
	return ensure(ctx, p, "RoleBasedGroupScalingAdapter", wanted, func(live *rbg.RoleBasedGroupScalingAdapter) {
		live.Spec.ScaleTargetRef = wanted.Spec.ScaleTargetRef
	})
}

// prune deletes what the spec no longer asks for.
func (p *pass) prune(ctx context.Context, wanted *desired.Group) {
	for _, service := range p.services.Items {
		if name, ours := service.Labels[rbg.RoleNameLabel]; ours && wanted.Role(name) == nil {
			p.note("", p.remove(ctx, "Service", &service))
		}
	}
	for _, adapter := range p.adapters.Items {
		name, ours := adapter.Labels[rbg.RoleNameLabel]
		if role := wanted.Role(name); ours && (role == nil || role.ScalingAdapter() == nil) {
			p.note("", p.remove(ctx, "RoleBasedGroupScalingAdapter", &adapter))
		}
	}
	p.pruneRevisions(ctx, wanted)
}
