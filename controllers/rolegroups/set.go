package rolegroups

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/controllers/internal/reconciling"
)

// +kubebuilder:rbac:groups=workloads.x-k8s.io,resources=rolebasedgroupsets,verbs=get;list;watch
// +kubebuilder:rbac:groups=workloads.x-k8s.io,resources=rolebasedgroupsets/status;rolebasedgroupsets/finalizers,verbs=update
// +kubebuilder:rbac:groups=workloads.x-k8s.io,resources=rolebasedgroups,verbs=create;update;delete

// createBurst bounds one pass, so that a mistyped replica count can be corrected before it is reached.
const createBurst = 100

var setKind = rbg.GroupVersion.WithKind("RoleBasedGroupSet")

// splitName takes a group's name apart. The set is empty if no set's group could have that name.
func splitName(group string) (set string, index int) {
	at := strings.LastIndex(group, "-")
	index, err := strconv.Atoi(group[at+1:])
	if at < 0 || err != nil || strconv.Itoa(index) != group[at+1:] {
		return "", 0
	}
	return group[:at], index
}

// setOf goes by name, so that a set hears when a group that is in its way has gone.
func setOf(group client.Object) string {
	set, _ := splitName(group.GetName())
	return set
}

type setReconciler struct{ *reconciler }

// setPass is one reconciliation of one set.
type setPass struct {
	*reconciler
	set *rbg.RoleBasedGroupSet
	// members are the wanted groups that exist and are not being deleted, in order.
	members []setMember
	// problem is the first request that has failed, and retry the first of those whose end no watch will tell of.
	problem, retry error
}

type setMember struct {
	*rbg.RoleBasedGroup
	// current says that it has the set's template.
	current bool
}

func (r setReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	p := &setPass{reconciler: r.reconciler, set: &rbg.RoleBasedGroupSet{}}
	if err := r.client.Get(ctx, request.NamespacedName, p.set); err != nil || p.set.DeletionTimestamp != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	var groups rbg.RoleBasedGroupList
	ours := client.MatchingFields{reconciling.OwnerIndex: string(p.set.UID)}
	if err := r.client.List(ctx, &groups, client.InNamespace(p.set.Namespace), ours, client.UnsafeDisableDeepCopy); err != nil {
		return reconcile.Result{}, err
	}
	wanted := make([]*rbg.RoleBasedGroup, ptr.Deref(p.set.Spec.Replicas, 1))
	for i := range groups.Items {
		group := &groups.Items[i]
		switch set, index := splitName(group.Name); {
		case set != p.set.Name:
		case index < len(wanted):
			wanted[index] = group
		case group.DeletionTimestamp == nil:
			err := r.client.Delete(ctx, group.DeepCopy(), client.Preconditions{UID: &group.UID})
			p.note("deleting group "+group.Name, client.IgnoreNotFound(err))
		}
	}
	for index, group := range wanted {
		if group != nil && group.DeletionTimestamp == nil {
			p.update(ctx, index, group)
		}
	}
	switch err := p.createMissing(ctx, wanted); {
	case errors.Is(err, errOwnerGone):
		return reconcile.Result{}, nil
	case err != nil:
		return reconcile.Result{}, err
	}
	// A lost race says nothing of the set.
	if apierrors.IsConflict(p.problem) {
		return reconcile.Result{}, p.problem
	}
	reportErr := p.report(ctx)
	return reconcile.Result{}, cmp.Or(reportErr, p.retry)
}

func (p *setPass) note(action string, err error) {
	if err == nil {
		return
	}
	err = fmt.Errorf("%s: %w", action, err)
	p.problem = cmp.Or(p.problem, err)
	if !reconciling.Malformed(err) && !errors.As(err, new(foreignGroup)) {
		p.retry = cmp.Or(p.retry, err)
	}
}

// follow gives a group the set's template. It shares memory with the set afterwards.
func (p *setPass) follow(group *rbg.RoleBasedGroup, index int) {
	template := p.set.Spec.GroupTemplate
	own := labels.Set{rbg.SetNameLabel: p.set.Name, rbg.SetIndexLabel: strconv.Itoa(index)}
	setManaged(group, metav1.ObjectMeta{
		Labels:      labels.Merge(labels.Merge(template.Metadata.Labels, template.Labels), own),
		Annotations: labels.Merge(template.Metadata.Annotations, template.Annotations),
	}, nil)
	spec := template.Spec
	spec.Roles = slices.Clone(spec.Roles)
	for i, role := range spec.Roles {
		at := slices.IndexFunc(group.Spec.Roles, func(live rbg.Role) bool { return live.Name == role.Name })
		if at >= 0 && role.ScalingAdapter != nil && role.ScalingAdapter.Enable {
			spec.Roles[i].Replicas = group.Spec.Roles[at].Replicas
		}
	}
	group.Spec = spec
}

// update takes the cache's own object. The set's schema gives its template the defaults that a group gets.
func (p *setPass) update(ctx context.Context, index int, cached *rbg.RoleBasedGroup) {
	wanted := *cached
	p.follow(&wanted, index)
	member := setMember{cached, true}
	if !equality.Semantic.DeepEqual(wanted.ObjectMeta, cached.ObjectMeta) || !equality.Semantic.DeepEqual(wanted.Spec, cached.Spec) {
		member.RoleBasedGroup = wanted.DeepCopy()
		err := p.client.Update(ctx, member.RoleBasedGroup)
		p.note("updating group "+cached.Name, client.IgnoreNotFound(err))
		member.current = err == nil
	}
	p.members = append(p.members, member)
}

// foreignGroup has a name that the set needs.
type foreignGroup struct{}

func (foreignGroup) Error() string {
	return "a RoleBasedGroup of that name belongs to something else; delete it, or rename the set"
}

// createMissing returns errOwnerGone for a set that turns out to be going.
func (p *setPass) createMissing(ctx context.Context, wanted []*rbg.RoleBasedGroup) error {
	created := 0
	for index, existing := range wanted {
		group := &rbg.RoleBasedGroup{ObjectMeta: metav1.ObjectMeta{Namespace: p.set.Namespace, Name: fmt.Sprint(p.set.Name, "-", index)}}
		if existing != nil || created == createBurst || p.isTaken(ctx, group) {
			continue
		}
		if created == 0 {
			if err := p.confirmOwner(ctx, setKind, p.set); err != nil {
				return err
			}
		}
		created++
		group.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(p.set, setKind)}
		p.follow(group, index)
		group = group.DeepCopy()
		if err := p.client.Create(ctx, group); err != nil {
			// The others would be refused in the same way.
			p.note("creating group "+group.Name, err)
			break
		}
		p.members = append(p.members, setMember{group, true})
	}
	return nil
}

// isTaken notes a conflict, unless the group that has the name is on its way out.
func (p *setPass) isTaken(ctx context.Context, group *rbg.RoleBasedGroup) bool {
	other := &rbg.RoleBasedGroup{}
	if p.client.Get(ctx, client.ObjectKeyFromObject(group), other, client.UnsafeDisableDeepCopy) != nil {
		return false
	}
	owner := metav1.GetControllerOfNoCopy(other)
	ofEarlierSet := owner != nil && owner.Kind == setKind.Kind && owner.Name == p.set.Name
	if other.DeletionTimestamp == nil && !ofEarlierSet {
		p.note("creating group "+group.Name, foreignGroup{})
	}
	return true
}
