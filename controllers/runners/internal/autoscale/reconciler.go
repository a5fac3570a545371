package autoscale

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
	"github.com/crdlink/crdlink/controllers/internal/reconciling"
	"github.com/crdlink/crdlink/controllers/runners/internal/access"
	"github.com/crdlink/crdlink/controllers/runners/internal/plan"
)

// The reasons of the Ready condition, besides plan.ReasonInvalidSpec and those of access.Reason.
const (
	reasonScaled         = "Scaled"
	reasonScaling        = plan.ReasonScaling
	reasonMeasuring      = plan.ReasonMeasuring
	reasonScaleFailed    = "ScaleFailed"
	reasonTargetNotFound = "TargetNotFound"
	reasonTargetTaken    = "TargetTaken"
)

// +kubebuilder:rbac:groups=actions.summerwind.dev,resources=horizontalrunnerautoscalers,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=actions.summerwind.dev,resources=horizontalrunnerautoscalers/status,verbs=patch
// +kubebuilder:rbac:groups=actions.summerwind.dev,resources=horizontalrunnerautoscalers/finalizers,verbs=update
// +kubebuilder:rbac:groups=actions.summerwind.dev,resources=runnerdeployments;runnersets,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=actions.summerwind.dev,resources=runners,verbs=list;watch
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

type reconciler struct {
	client client.Client
	// live bypasses the cache. Each decision builds on the one before, which a cache may not have seen yet.
	live      client.Reader
	events    events.EventRecorder
	clock     clock.PassiveClock
	poller    *poller
	targets   targets
	webhookOn bool
	// defaultDelay serves the autoscalers that give no scale-down delay.
	defaultDelay time.Duration
}

// outcome is the Ready condition of one pass, and when the next is due, if ever.
type outcome struct {
	reason, message string
	revisit         time.Time
}

// pass is an autoscaler while it is reconciled.
type pass struct {
	*reconciler
	hra *autoscaler
	// stored is hra as the API server has it.
	stored *autoscaler
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	hra, err := amend(ctx, r.client, r.live, request.NamespacedName, r.clock, func(*reservations) {})
	if apierrors.IsNotFound(err) || err == nil && hra.DeletionTimestamp != nil {
		r.poller.forget(request.NamespacedName)
		return reconcile.Result{}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	p := pass{r, hra, hra.DeepCopy()}
	p.hra.Status.Warnings = warnings(p.hra.Spec, p.webhookOn)
	result, err := p.run(ctx)
	if err != nil {
		result = outcome{reason: reasonScaleFailed, message: err.Error()}
	}
	if err := errors.Join(err, p.report(ctx, result)); err != nil || result.revisit.IsZero() {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: max(result.revisit.Sub(r.clock.Now()), time.Millisecond)}, nil
}

func (p *pass) run(ctx context.Context) (outcome, error) {
	key := targetOf(p.hra)
	if fault := key.checkKind(); fault != nil {
		return outcome{reason: plan.ReasonInvalidSpec, message: fault.Error()}, nil //nolint:nilerr // no retry can mend a spec
	}
	target, err := p.targets.current(ctx, key)
	if err != nil {
		return outcome{}, err
	}
	if target == nil {
		p.poller.forget(client.ObjectKeyFromObject(p.hra))
		return outcome{reason: reasonTargetNotFound, message: fmt.Sprintf("spec.scaleTargetRef.name: waiting for a %s %s in this namespace", key.kind, key.Name)}, nil
	}
	var all v1alpha1.HorizontalRunnerAutoscalerList
	if err := p.client.List(ctx, &all, client.InNamespace(key.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return outcome{}, fmt.Errorf("listing autoscalers: %w", err)
	}
	if other := oldestOfTarget(p.hra, all.Items); other != p.hra {
		return outcome{reason: reasonTargetTaken, message: fmt.Sprintf("spec.scaleTargetRef.name: the autoscaler %s already scales %s; delete one of the two", other.Name, key.Name)}, nil
	}
	if fault := check(p.hra.Spec, target); fault != nil {
		return outcome{reason: plan.ReasonInvalidSpec, message: fault.Error()}, nil //nolint:nilerr // no retry can mend a spec
	}

	measured := p.measure(target)
	now := p.clock.Now()
	status := &p.hra.Status
	d := decide(p.hra.Spec, *status, p.defaultDelay, now)
	status.DesiredReplicas = &d.replicas
	status.LastSuccessfulScaleOutTime = d.scaledOut
	status.ScheduledOverridesSummary = scheduleSummary(p.hra.Spec, now)
	result := outcome{reasonScaled, fmt.Sprintf("set the replicas of %s to %d", key.Name, d.replicas), earliest(d.revisit, measured.next)}
	switch {
	case errors.Is(measured.err, errUnanswered):
		result.reason = reasonMeasuring
		result.message = measured.err.Error()
	case measured.err != nil && len(p.hra.Spec.Metrics) == 0:
		result.reason = access.Reason(measured.err)
		result.message = "spec.githubAPICredentialsFrom: " + measured.err.Error()
	case measured.err != nil:
		result.reason = access.Reason(measured.err)
		result.message = "the metrics keep their last result: " + measured.err.Error()
	case !d.heldUntil.IsZero():
		result.message += ", and will not scale down before " + d.heldUntil.UTC().Format(time.RFC3339)
	}
	return result, p.scale(ctx, target, d.replicas, result)
}

// measure puts the metrics' result in the status. A failure leaves the one before, or else what keeps the pool as it is.
func (p *pass) measure(target *plan.Pool) answer {
	status := &p.hra.Status
	if len(p.hra.Spec.Metrics) == 0 {
		status.MetricReplicas = nil
		// The target tries its own credentials, but nothing else would try these before a job needs them.
		if hasOwnCredentials(p.hra) {
			return p.poller.latest(p.hra, target)
		}
		p.poller.forget(client.ObjectKeyFromObject(p.hra))
		return answer{}
	}
	measured := p.poller.latest(p.hra, target)
	if measured.err == nil {
		status.MetricReplicas = ptr.To(measured.replicas)
	} else if status.MetricReplicas == nil {
		reserved, _ := reservedAt(p.hra.Spec.CapacityReservations, p.clock.Now())
		status.MetricReplicas = ptr.To(saturate(int64(plan.Replicas(&target.Spec)) - reserved))
	}
	return measured
}

func (p *pass) scale(ctx context.Context, target *plan.Pool, replicas int32, result outcome) error {
	if ptr.Equal(target.Spec.Replicas, &replicas) {
		return nil
	}
	name := target.Object.GetName()
	// The time of an increase is stored first, so that a kill between the two writes cannot skip the delay. Ready
	// must not turn true before the target has changed.
	if !p.hra.Status.LastSuccessfulScaleOutTime.Equal(p.stored.Status.LastSuccessfulScaleOutTime) {
		if result.reason == reasonScaled && !isReady(p.stored) {
			result = outcome{reason: reasonScaling, message: fmt.Sprintf("setting the replicas of %s to %d", name, replicas)}
		}
		if err := p.report(ctx, result); err != nil {
			return err
		}
	}
	// The answer goes to a copy, as a poll may be reading the target.
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec": {"replicas": %d}}`, replicas))
	if err := p.client.Patch(ctx, target.Object.DeepCopyObject().(client.Object), patch); err != nil {
		return fmt.Errorf("setting the replicas of %s %s to %d: %w", target.Kind, name, replicas, err)
	}
	if from := plan.Replicas(&target.Spec); from != replicas {
		logr.FromContextOrDiscard(ctx).Info("Scaled", "pool", name, "from", from, "to", replicas)
		p.events.Eventf(p.hra, target.Object, corev1.EventTypeNormal, reasonScaled, "Scale", "Scaled %s from %d to %d", name, from, replicas)
	}
	return nil
}

// isReady reports whether an autoscaler is ready for its current generation.
func isReady(hra *autoscaler) bool {
	return hra.Status.ObservedGeneration == hra.Generation && meta.IsStatusConditionTrue(hra.Status.Conditions, v1alpha1.ConditionReady)
}

// report sets the conditions, and writes the status if it has changed.
func (p *pass) report(ctx context.Context, result outcome) error {
	status := &p.hra.Status
	plan.Verdict{Ready: result.reason == reasonScaled, Reason: result.reason, Message: result.message}.WithWarnings(status.Warnings).Record(&status.Observation, p.hra.Generation)
	if equality.Semantic.DeepEqual(p.stored.Status, *status) {
		return nil
	}
	// The answer goes to a copy, as it may hold a later generation than this pass has seen.
	if err := p.client.Status().Patch(ctx, p.hra.DeepCopy(), client.MergeFrom(p.stored)); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("writing the status: %w", err)
	}
	p.logAndWarn(ctx)
	p.stored = p.hra.DeepCopy()
	return nil
}

// logAndWarn logs a change of trouble, and gives the warnings that are new.
func (p *pass) logAndWarn(ctx context.Context) {
	if change := plan.ChangeToLog(p.stored.Status.Observation, p.hra.Status.Observation); change != "" {
		logr.FromContextOrDiscard(ctx).Info(change)
	}
	for _, warning := range p.hra.Status.Warnings {
		if !slices.Contains(p.stored.Status.Warnings, warning) {
			reconciling.Warn(ctx, p.events, p.hra, "IneffectiveSpec", warning)
		}
	}
}
