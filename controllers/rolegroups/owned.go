package rolegroups

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/controllers/internal/reconciling"
	"github.com/crdlink/crdlink/controllers/rolegroups/internal/desired"
)

// owned is what a group controls. The objects are the cache's own, and must not be changed.
type owned struct {
	// These are keyed by role. revisions is oldest first.
	pods      map[string][]*corev1.Pod
	revisions map[string][]*appsv1.ControllerRevision
	readable  map[string]map[string]*desired.Revision

	services corev1.ServiceList
	adapters rbg.RoleBasedGroupScalingAdapterList
}

func (p *pass) listOwned(ctx context.Context) error {
	var pods corev1.PodList
	var revisions appsv1.ControllerRevisionList
	for _, list := range []client.ObjectList{&pods, &revisions, &p.services, &p.adapters} {
		ours := client.MatchingFields{reconciling.OwnerIndex: string(p.group.UID)}
		if err := p.client.List(ctx, list, client.InNamespace(p.group.Namespace), ours, client.UnsafeDisableDeepCopy); err != nil {
			return err
		}
	}
	p.pods = map[string][]*corev1.Pod{}
	p.revisions = map[string][]*appsv1.ControllerRevision{}
	for i := range pods.Items {
		pod := &pods.Items[i]
		role := ""
		// A pod that bears another group's name is in no role, and so is replaced.
		if pod.Labels[rbg.GroupNameLabel] == p.group.Name {
			role = pod.Labels[rbg.RoleNameLabel]
		}
		p.pods[role] = append(p.pods[role], pod)
	}
	slices.SortFunc(revisions.Items, func(a, b appsv1.ControllerRevision) int {
		return cmp.Or(cmp.Compare(a.Revision, b.Revision), cmp.Compare(a.Name, b.Name))
	})
	for i := range revisions.Items {
		role := revisions.Items[i].Labels[rbg.RoleNameLabel]
		// The rbg project's own controller stores revisions of the whole group, in a form of its own.
		if role == "" && hashOf(&revisions.Items[i]) == "" {
			continue
		}
		p.revisions[role] = append(p.revisions[role], &revisions.Items[i])
	}
	return nil
}

// nameConflict is somebody else's object, where the group needs its name.
type nameConflict struct{ kind, name string }

func (c nameConflict) Error() string {
	return fmt.Sprintf("%s %s belongs to something else; delete it, or rename the group or role", c.kind, c.name)
}

// inTheWay explains an object that holds a name which the group needs. One that is on its way out is no conflict.
func (p *pass) inTheWay(kind string, object client.Object) error {
	owner := metav1.GetControllerOfNoCopy(object)
	ofEarlierGroup := owner != nil && owner.Kind == groupKind.Kind && owner.Name == p.group.Name
	if object.GetDeletionTimestamp() != nil || ofEarlierGroup {
		return fmt.Errorf("waiting for an earlier %s %s to be deleted", kind, object.GetName())
	}
	return nameConflict{kind, object.GetName()}
}

var groupKind = rbg.GroupVersion.WithKind("RoleBasedGroup")

var errOwnerGone = errors.New("the owner is being deleted")

// confirmOwner asks the API server, since the news of an owner's deletion can arrive after that of its objects'.
func (r *reconciler) confirmOwner(ctx context.Context, kind schema.GroupVersionKind, owner client.Object) error {
	live := &metav1.PartialObjectMetadata{}
	live.SetGroupVersionKind(kind)
	if err := r.live.Get(ctx, client.ObjectKeyFromObject(owner), live); client.IgnoreNotFound(err) != nil {
		return err
	}
	if live.UID != owner.GetUID() || live.DeletionTimestamp != nil {
		return errOwnerGone
	}
	return nil
}

// confirmAlive costs one request a pass.
func (p *pass) confirmAlive(ctx context.Context) error {
	if p.alive {
		return nil
	}
	err := p.confirmOwner(ctx, groupKind, p.group)
	p.alive = err == nil
	return err
}

// create tells a foreign object that holds the name from one of ours that has lost its labels, and so left the cache.
func (p *pass) create(ctx context.Context, kind string, wanted client.Object) error {
	if err := p.confirmAlive(ctx); err != nil {
		return err
	}
	err := p.client.Create(ctx, wanted)
	if apierrors.IsAlreadyExists(err) {
		live := &metav1.PartialObjectMetadata{}
		gvk, _ := p.client.GroupVersionKindFor(wanted) // Create has just resolved it
		live.SetGroupVersionKind(gvk)
		err = p.live.Get(ctx, client.ObjectKeyFromObject(wanted), live)
		if err == nil && !metav1.IsControlledBy(live, p.group) {
			return p.inTheWay(kind, live)
		}
		if err == nil && live.Labels[rbg.GroupNameLabel] == "" {
			err = p.restoreLabels(ctx, live, wanted)
		}
	}
	if err != nil {
		return fmt.Errorf("creating %s %s: %w", kind, wanted.GetName(), err)
	}
	return nil
}

// restoreLabels claims no revision for a pod, which may run an older one. A pod without one is replaced.
func (p *pass) restoreLabels(ctx context.Context, live *metav1.PartialObjectMetadata, wanted client.Object) error {
	before := live.DeepCopy()
	lost := maps.Clone(wanted.GetLabels())
	if _, isPod := wanted.(*corev1.Pod); isPod {
		delete(lost, appsv1.ControllerRevisionHashLabelKey)
	}
	live.Labels = labels.Merge(live.Labels, lost)
	return p.client.Patch(ctx, live, reconciling.PatchFrom(before), client.DisableReadYourWritesConsistency)
}

func (p *pass) remove(ctx context.Context, kind string, object client.Object) error {
	if object.GetDeletionTimestamp() != nil {
		return nil
	}
	err := p.client.Delete(ctx, object.DeepCopyObject().(client.Object), client.Preconditions{UID: new(object.GetUID())})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting %s %s: %w", kind, object.GetName(), err)
	}
	return nil
}
