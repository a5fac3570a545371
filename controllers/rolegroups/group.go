package rolegroups

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/controllers/internal/reconciling"
	"github.com/crdlink/crdlink/controllers/rolegroups/internal/coordinate"
	"github.com/crdlink/crdlink/controllers/rolegroups/internal/desired"
	"github.com/crdlink/crdlink/controllers/rolegroups/internal/plan"
)

// +kubebuilder:rbac:groups=workloads.x-k8s.io,resources=rolebasedgroups,verbs=get;list;watch
// +kubebuilder:rbac:groups=workloads.x-k8s.io,resources=rolebasedgroups/status;rolebasedgroups/finalizers,verbs=update
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// reconciler takes the name of a group, which need not exist for its adapters and its policy to be settled.
type reconciler struct {
	client, live client.Client
	// cache does not wait for the writes in flight, as client does.
	cache  client.Reader
	events events.EventRecorder

	scheduler desired.Scheduler
	ports     *portRange
	// Each opens once its kind can be read from the cache.
	policies, profiles, podGroups reconciling.Gate
	followed                      followedProfiles
}

// pass is one reconciliation of one group.
type pass struct {
	*reconciler
	group *rbg.RoleBasedGroup
	now   time.Time
	owned
	policy       coordinate.Policy
	surroundings desired.Surroundings
	// podGroup is nil unless the group wants one and has it. gangFault keeps any pod from being created.
	podGroup  *unstructured.Unstructured
	gangFault error
	// alive is set once the API server has shown that the group is not being deleted.
	alive bool
	// problems holds the first failed request of each role, or under "" of the whole group.
	problems map[string]error
	outcomes map[string]plan.Outcome
	warnings []string
}

// obstacle is a problem that has a reason of its own in Ready.
type obstacle struct {
	error
	reason string
	// retry is set if no watch will tell of its end.
	retry bool
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	group := &rbg.RoleBasedGroup{}
	if err := r.client.Get(ctx, request.NamespacedName, group); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	// Adapters come first, so that an edit of replicas which one of them overrules costs no pod.
	unsettled := r.settleAdapters(ctx, request.NamespacedName, group)
	if apierrors.IsConflict(unsettled) {
		return reconcile.Result{}, unsettled
	}
	policy, err := r.readPolicy(ctx, request.NamespacedName, group)
	if err != nil {
		return reconcile.Result{}, err
	}
	if group.UID == "" || group.DeletionTimestamp != nil {
		r.ports.setWaiting(request, false)
		r.followed.Delete(request.NamespacedName)
		return reconcile.Result{}, cmp.Or(unsettled, r.reportPolicy(ctx, policy))
	}
	p := &pass{reconciler: r, group: group, policy: policy.rules, now: time.Now(), problems: map[string]error{}}
	err = p.run(ctx)
	if errors.Is(err, errOwnerGone) {
		return reconcile.Result{}, nil
	}
	// Only now, so that neither a policy nor a profile is ready before its group's status shows what it brings about.
	if err == nil {
		r.markFollowed(request.NamespacedName, p.surroundings.Profiles)
		err = r.reportPolicy(ctx, policy)
	}
	return reconcile.Result{RequeueAfter: p.nextDeadline()}, cmp.Or(err, p.failedRequests(), unsettled)
}

// run returns an error only if the status may be out of date.
func (p *pass) run(ctx context.Context) error {
	if err := cmp.Or(p.listOwned(ctx), p.readSurroundings(ctx)); err != nil {
		return err
	}
	// To go on without a revision would recreate the pods that it describes.
	if unreadable := p.readRevisions(); unreadable != nil {
		return p.writeStatus(ctx, p.haltedStatus(rbg.ReasonRoleNotReady, unreadable))
	}
	wanted, invalid := desired.Build(p.group, p.surroundings)
	if invalid == nil {
		p.warnings = p.warningsOf(wanted)
		p.recogniseRevisions(ctx, wanted)
		invalid = p.checkNewPods(ctx, wanted)
	}
	if invalid != nil {
		return p.writeStatus(ctx, p.haltedStatus(rbg.ReasonInvalidSpec, invalid))
	}

	p.ensureDependents(ctx, wanted)
	p.findPodGroup(ctx, wanted)
	for _, problem := range p.problems {
		if apierrors.IsConflict(problem) {
			return problem // a lost race says nothing of the group
		}
	}
	if err := p.decide(ctx, wanted); err != nil {
		return err
	}
	if err := p.writePodGroup(ctx, wanted); err != nil {
		return err
	}
	p.takeSteps(ctx, wanted)
	p.prune(ctx, wanted)
	return p.writeStatus(ctx, p.status(wanted))
}

// decide stores the records, under the group's lock, so that no step is taken on a stale view or lost to a crash.
func (p *pass) decide(ctx context.Context, wanted *desired.Group) error {
	ports := p.ports.lease(ctx, p.client, requestFor(p.group.Namespace, p.group.Name))
	defer ports.release()
	p.outcomes = plan.Group(wanted, p.policy, func(role *desired.Role) plan.Input {
		stored := storedStatus(p.group.Status, role.Name)
		return plan.Input{
			Role: role, Revisions: p.readable[role.Name], Records: stored.Instances, Ports: stored.Ports, Pods: p.pods[role.Name], Now: p.now,
			Held:      p.problems[role.Name] != nil || p.problems[""] != nil,
			NoNewPods: p.gangFault != nil || role.MissingProfile != nil && p.surroundings.Latest[role.Name] == nil,
			FreePort:  ports.next,
		}
	})
	if ports.err != nil {
		return ports.err
	}
	for name, outcome := range p.outcomes {
		if outcome.PortsExhausted {
			p.note(name, p.ports.exhausted())
		}
	}
	if decided := p.status(wanted); !sameRecords(decided, p.group.Status) {
		if err := p.writeStatus(ctx, decided); err != nil {
			return err
		}
	}
	// A restart is news only to the plan that records it.
	for _, role := range wanted.StartOrder {
		for _, message := range p.outcomes[role.Name].Restarted {
			p.warn(ctx, "RecreatingInstance", message)
		}
	}
	return nil
}

func (p *pass) warningsOf(wanted *desired.Group) []string {
	warnings := wanted.Warnings()
	if wanted.Gang != nil && (wanted.StartsInWaves() || p.policy.GrowsInBatches()) {
		warnings = append(warnings, "the gang forms in waves, since some pods are created only once others are placed: minMember counts only those that can be created so far")
	}
	return warnings
}

func (p *pass) failedRequests() (failed error) {
	for _, problem := range p.problems {
		if known, ok := errors.AsType[obstacle](problem); !ok || known.retry {
			failed = errors.Join(failed, problem)
		}
	}
	return failed
}

func storedStatus(status rbg.RoleBasedGroupStatus, role string) rbg.RoleStatus {
	if i := slices.IndexFunc(status.RoleStatuses, func(s rbg.RoleStatus) bool { return s.Name == role }); i >= 0 {
		return status.RoleStatuses[i]
	}
	return rbg.RoleStatus{}
}

func sameRecords(a, b rbg.RoleBasedGroupStatus) bool {
	return slices.EqualFunc(a.RoleStatuses, b.RoleStatuses, func(a, b rbg.RoleStatus) bool {
		return a.Name == b.Name && equality.Semantic.DeepEqual(a.Instances, b.Instances) && slices.Equal(a.Ports, b.Ports)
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
