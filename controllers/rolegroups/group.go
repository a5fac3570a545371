package rolegroups

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/controllers/rolegroups/internal/blueprint"
	"github.com/crdlink/crdlink/controllers/rolegroups/internal/plan"
)

// +kubebuilder:rbac:groups=workloads.x-k8s.io,resources=rolebasedgroups,verbs=get;list;watch
// +kubebuilder:rbac:groups=workloads.x-k8s.io,resources=rolebasedgroups/status;rolebasedgroups/finalizers,verbs=update
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

type groupReconciler struct {
	client client.Client
	live   client.Reader
	events events.EventRecorder
	clock  clock.PassiveClock
}

// pass is one reconciliation of one group.
type pass struct {
	*groupReconciler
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

func (r *groupReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	p := &pass{groupReconciler: r, group: &rbg.RoleBasedGroup{}, now: r.clock.Now(), problems: map[string]error{}, outcomes: map[string]plan.Outcome{}}
	if err := r.client.Get(ctx, request.NamespacedName, p.group); err != nil || p.group.DeletionTimestamp != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if err := p.listOwned(ctx); err != nil {
		return reconcile.Result{}, err
	}
	wanted, invalid := blueprint.Draw(p.group)
	if invalid == nil {
		p.recogniseRevisions(wanted)
		invalid = p.checkNewPods(ctx, wanted)
	}
	if invalid != nil {
		return reconcile.Result{}, p.writeStatus(ctx, p.invalidStatus(invalid))
	}

	p.unsupported = wanted.Warnings()
	p.support(ctx, wanted)
	p.plan(wanted)
	// What is decided is stored first, under the group's lock, so that no step is taken on a stale view or lost to a crash.
	if decided := p.status(wanted); !sameRecords(decided, p.group.Status) {
		if err := p.writeStatus(ctx, decided); err != nil {
			return reconcile.Result{}, err
		}
	}
	p.takeSteps(ctx, wanted)
	p.prune(ctx, wanted)
	if err := p.writeStatus(ctx, p.status(wanted)); err != nil {
		return reconcile.Result{}, err
	}
	return p.result()
}

func (p *pass) plan(wanted *blueprint.Group) {
	for _, role := range wanted.StartOrder {
		p.outcomes[role.Name] = plan.Role(plan.Input{
			Role: role, Revisions: p.readable[role.Name], Records: recordsOf(p.group.Status, role.Name), Pods: p.pods[role.Name], Now: p.now,
			Held: len(p.awaited(role)) > 0 || p.problems[role.Name] != nil || p.problems[""] != nil,
		})
	}
}

// awaited names the role's dependencies that are not ready.
func (p *pass) awaited(role *blueprint.Role) []string {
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

func (p *pass) result() (result reconcile.Result, err error) {
	for _, outcome := range p.outcomes {
		if wait := outcome.Again.Sub(p.now); wait > 0 && (result.RequeueAfter == 0 || wait < result.RequeueAfter) {
			result.RequeueAfter = wait
		}
	}
	for _, problem := range p.problems {
		if !errors.Is(problem, errGroupGone) {
			err = errors.Join(err, problem)
		}
	}
	return result, err
}

func (p *pass) warn(ctx context.Context, reason, message string) {
	logr.FromContextOrDiscard(ctx).Info("Warning: " + message)
	// Events that share an action are merged into the first, whatever their messages.
	p.events.Eventf(p.group, nil, corev1.EventTypeWarning, reason, fmt.Sprintf("%.128s", message), "%.1000s", message)
}
