package rolegroups

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/controllers/internal/reconciling"
	"github.com/crdlink/crdlink/controllers/rolegroups/internal/desired"
	"github.com/crdlink/crdlink/controllers/rolegroups/internal/plan"
)

// +kubebuilder:rbac:groups=workloads.x-k8s.io,resources=rolebasedgroups,verbs=get;list;watch
// +kubebuilder:rbac:groups=workloads.x-k8s.io,resources=rolebasedgroups/status;rolebasedgroups/finalizers,verbs=update
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// reconciler takes the name of a group, which need not exist for its adapters to be settled.
type reconciler struct {
	client client.Client
	live   client.Reader
	events events.EventRecorder
}

// pass is one reconciliation of one group.
type pass struct {
	*reconciler
	group *rbg.RoleBasedGroup
	now   time.Time
	owned
	// alive is set once the API server has shown that the group is not being deleted.
	alive bool
	// problems holds the first failed request of each role, or under "" of the whole group.
	problems map[string]error
	outcomes map[string]plan.Outcome
	// unsupported is announced once for each generation.
	unsupported []string
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	group := &rbg.RoleBasedGroup{}
	if err := r.client.Get(ctx, request.NamespacedName, group); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	// Adapters come first, so that an edit of replicas which one of them overrules costs no pod.
	unsettled := r.settleAdapters(ctx, request.NamespacedName, group)
	if apierrors.IsConflict(unsettled) || group.UID == "" || group.DeletionTimestamp != nil {
		return reconcile.Result{}, unsettled
	}
	p := &pass{reconciler: r, group: group, now: time.Now(), problems: map[string]error{}, outcomes: map[string]plan.Outcome{}}
	err := p.run(ctx)
	if errors.Is(err, errGroupGone) {
		return reconcile.Result{}, nil
	}
	return reconcile.Result{RequeueAfter: p.nextDeadline()}, cmp.Or(err, unsettled)
}

func (p *pass) run(ctx context.Context) error {
	if err := p.listOwned(ctx); err != nil {
		return err
	}
	// To go on without a revision would recreate the pods that it describes.
	if unreadable := p.readRevisions(); unreadable != nil {
		return p.writeStatus(ctx, p.haltedStatus(rbg.ReasonRoleNotReady, unreadable))
	}
	wanted, invalid := desired.Build(p.group)
	if invalid == nil {
		p.recogniseRevisions(wanted)
		invalid = p.checkNewPods(ctx, wanted)
	}
	if invalid != nil {
		return p.writeStatus(ctx, p.haltedStatus(rbg.ReasonInvalidSpec, invalid))
	}

	p.unsupported = wanted.Warnings()
	p.support(ctx, wanted)
	for _, problem := range p.problems {
		if apierrors.IsConflict(problem) {
			return problem // a lost race says nothing of the group
		}
	}
	p.plan(wanted)
	// What is decided is stored first, under the group's lock, so that no step is taken on a stale view or lost to a crash.
	if decided := p.status(wanted); !sameRecords(decided, p.group.Status) {
		if err := p.writeStatus(ctx, decided); err != nil {
			return err
		}
	}
	p.takeSteps(ctx, wanted)
	p.prune(ctx, wanted)
	return cmp.Or(p.writeStatus(ctx, p.status(wanted)), errors.Join(slices.Collect(maps.Values(p.problems))...))
}

func (p *pass) plan(wanted *desired.Group) {
	for _, role := range wanted.StartOrder {
		p.outcomes[role.Name] = plan.Role(plan.Input{
			Role: role, Revisions: p.readable[role.Name], Records: recordsOf(p.group.Status, role.Name), Pods: p.pods[role.Name], Now: p.now,
			Held: len(p.awaited(role)) > 0 || p.problems[role.Name] != nil || p.problems[""] != nil,
		})
	}
}

// awaited names the role's dependencies that are not ready.
func (p *pass) awaited(role *desired.Role) []string {
	return slices.DeleteFunc(slices.Clone(role.Dependencies), func(name string) bool { return p.outcomes[name].Serving })
}

func recordsOf(status rbg.RoleBasedGroupStatus, role string) []rbg.Instance {
	if i := slices.IndexFunc(status.RoleStatuses, func(s rbg.RoleStatus) bool { return s.Name == role }); i >= 0 {
		return status.RoleStatuses[i].Instances
	}
	return nil
}

func sameRecords(a, b rbg.RoleBasedGroupStatus) bool {
	return slices.EqualFunc(a.RoleStatuses, b.RoleStatuses, func(a, b rbg.RoleStatus) bool {
		return a.Name == b.Name && equality.Semantic.DeepEqual(a.Instances, b.Instances)
	})
}

func (p *pass) note(role string, err error) {
	if err != nil && p.problems[role] == nil {
		p.problems[role] = err
	}
}

// nextDeadline is how long it is until time alone changes a role's plan, or zero.
func (p *pass) nextDeadline() (soonest time.Duration) {
	for _, outcome := range p.outcomes {
		if wait := outcome.Again.Sub(p.now); wait > 0 && (soonest == 0 || wait < soonest) {
			soonest = wait
		}
	}
	return soonest
}

func (p *pass) warn(ctx context.Context, reason, message string) {
	reconciling.Warn(ctx, p.events, p.group, reason, message)
}
