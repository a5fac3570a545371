package rolegroups

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/controllers/internal/reconciling"
	"github.com/crdlink/crdlink/controllers/rolegroups/internal/desired"
)

// +kubebuilder:rbac:groups=scheduling.x-k8s.io;scheduling.volcano.sh,resources=podgroups,verbs=get;list;watch;create;patch;delete

func (r *reconciler) podGroupMetadata() *metav1.PartialObjectMetadata {
	object := &metav1.PartialObjectMetadata{}
	object.SetGroupVersionKind(r.scheduler.PodGroupKind())
	return object
}

func (p *pass) emptyPodGroup() *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(p.scheduler.PodGroupKind())
	object.SetNamespace(p.group.Namespace)
	object.SetName(p.group.Name)
	return object
}

// findPodGroup comes before the plan, so that a group which cannot have its PodGroup gives up no pod for an update.
func (p *pass) findPodGroup(ctx context.Context, wanted *desired.Group) {
	if wanted.Gang == nil {
		return
	}
	live := p.emptyPodGroup()
	switch err := p.live.Get(ctx, client.ObjectKeyFromObject(live), live); {
	case meta.IsNoMatchError(err):
		p.failGang(p.podGroupUnavailable())
	case apierrors.IsNotFound(err):
	case err != nil:
		p.failGang(fmt.Errorf("reading its PodGroup: %w", err))
	case !metav1.IsControlledBy(live, p.group) || live.GetDeletionTimestamp() != nil:
		p.failGang(p.inTheWay("PodGroup", live))
	default:
		p.podGroup = live
	}
}

func (p *pass) podGroupUnavailable() error {
	cause := fmt.Errorf("gang scheduling needs the CRD %s, in version %s; install %s, or check the controller's --scheduler-name",
		p.scheduler.PodGroupCRD(), p.scheduler.PodGroupKind().Version, p.scheduler)
	// Once the gate has opened, nothing tells of a CRD that comes back.
	return obstacle{error: cause, reason: rbg.ReasonPodGroupUnavailable, retry: p.podGroups.IsOpen()}
}

func (p *pass) failGang(err error) {
	p.gangFault = err
	p.note("", err)
}

// writePodGroup comes before any step. A refusal is a problem of the group's, and no error.
func (p *pass) writePodGroup(ctx context.Context, wanted *desired.Group) error {
	var members int64
	for _, outcome := range p.outcomes {
		members += outcome.GangSize
	}
	var err error
	switch {
	case p.gangFault != nil:
	case wanted.Gang == nil:
		p.note("", p.deleteUnwantedPodGroup(ctx))
	case members > 0:
		err = p.applyPodGroup(ctx, wanted.Gang, members)
	case p.podGroup != nil:
		p.note("", p.deletePodGroup(ctx, p.podGroup))
	}
	switch {
	case err == nil, apierrors.IsConflict(err), errors.Is(err, errOwnerGone):
		return err
	case apierrors.IsNotFound(err) && p.podGroup == nil:
		p.failGang(p.podGroupUnavailable())
	default:
		p.failGang(fmt.Errorf("writing its PodGroup: %w", err))
	}
	// The steps were planned for a group that has its PodGroup.
	return p.decide(ctx, wanted)
}

// applyPodGroup leaves alone the fields that it does not set, which the server may have defaulted.
func (p *pass) applyPodGroup(ctx context.Context, gang *desired.Gang, members int64) error {
	changed := p.emptyPodGroup()
	changed.SetOwnerReferences(gang.Meta.OwnerReferences)
	if p.podGroup != nil {
		changed = p.podGroup.DeepCopy()
	}
	spec := maps.Clone(gang.Spec)
	spec["minMember"] = members
	liveSpec, _, _ := unstructured.NestedMap(changed.Object, "spec")
	earlier := setManaged(changed, gang.Meta, slices.Sorted(maps.Keys(spec)))
	changed.Object["spec"] = replaceKeys(liveSpec, earlier, spec)
	if p.podGroup == nil {
		if err := p.confirmAlive(ctx); err != nil {
			return err
		}
		return p.live.Create(ctx, changed)
	}
	if equality.Semantic.DeepEqual(p.podGroup, changed) {
		return nil
	}
	return p.live.Patch(ctx, changed, reconciling.PatchFrom(p.podGroup))
}

// deleteUnwantedPodGroup goes by the cache, so that a group without a gang costs no request.
func (p *pass) deleteUnwantedPodGroup(ctx context.Context) error {
	if !p.podGroups.IsOpen() {
		return nil
	}
	cached := p.podGroupMetadata()
	if err := p.cache.Get(ctx, client.ObjectKeyFromObject(p.group), cached); err != nil || !metav1.IsControlledBy(cached, p.group) {
		return client.IgnoreNotFound(err)
	}
	return p.deletePodGroup(ctx, cached)
}

func (p *pass) deletePodGroup(ctx context.Context, object client.Object) error {
	if object.GetDeletionTimestamp() != nil {
		return nil
	}
	if err := p.live.Delete(ctx, p.emptyPodGroup(), client.Preconditions{UID: new(object.GetUID())}); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting its PodGroup: %w", err)
	}
	return nil
}
