package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
	"github.com/crdlink/crdlink/controllers/runners/internal/runnerpod"
)

// madeFromAnnotation holds the hash of the template that a set made a Runner from. The Runner's spec cannot tell,
// as an admission webhook may have changed it.
const madeFromAnnotation = "actions.summerwind.dev/made-from"

const (
	// suffixLength is that of the names that the API server generates.
	suffixLength = 5
	// notRemoved begins the last part of a set's message, which quotes a runner whose removal has met trouble.
	notRemoved = "; not removed yet: "
)

// victimOrder lacks Busy: such a runner is left until it is idle.
var victimOrder = []v1alpha1.RunnerState{
	v1alpha1.RunnerFinished, v1alpha1.RunnerFailed, v1alpha1.RunnerPending, v1alpha1.RunnerRegistering, v1alpha1.RunnerOffline, v1alpha1.RunnerIdle,
}

// Scaling is a set's next move.
type Scaling struct {
	Create int
	Delete []*v1alpha1.Runner
}

// Scale brings a set's runners towards the desired number. Unless replaceFailed is set, a failed runner keeps its place.
func Scale(spec *v1alpha1.PoolSpec, runners []v1alpha1.Runner, replaceFailed bool) Scaling {
	var scaling Scaling
	desired := int(Replicas(spec))
	hash := runnerpod.Hash(spec.Template)
	// A failed runner counts until its pod has gone, so that failures cannot pile up.
	var kept, failing int
	var candidates []*v1alpha1.Runner
	for _, runner := range oldestFirst(runners) {
		switch state := stateOf(runner); {
		case runner.DeletionTimestamp != nil:
			if state == v1alpha1.RunnerFailed {
				failing++
			}
		case state == v1alpha1.RunnerFinished,
			// Mending a set's template must free the runners that the old one keeps from starting.
			state == v1alpha1.RunnerPending && cmp.Or(runner.Annotations[madeFromAnnotation], hash) != hash:
			scaling.Delete = append(scaling.Delete, runner)
		case state == v1alpha1.RunnerFailed && replaceFailed:
			scaling.Delete = append(scaling.Delete, runner)
			failing++
		default:
			kept++
			if slices.Contains(victimOrder, state) {
				candidates = append(candidates, runner)
			}
		}
	}
	slices.SortStableFunc(candidates, func(a, b *v1alpha1.Runner) int {
		return slices.Index(victimOrder, stateOf(a)) - slices.Index(victimOrder, stateOf(b))
	})
	scaling.Delete = append(scaling.Delete, candidates[:min(max(kept-desired, 0), len(candidates))]...)
	scaling.Create = max(desired-kept-failing, 0)
	return scaling
}

// NewRunner returns a Runner for the set's template, without an owner.
func NewRunner(set *v1alpha1.RunnerReplicaSet) *v1alpha1.Runner {
	template := set.Spec.Template.DeepCopy()
	runner := &v1alpha1.Runner{
		ObjectMeta: metav1.ObjectMeta{Namespace: set.Namespace, GenerateName: set.Name + "-", Labels: template.Labels, Annotations: template.Annotations},
		Spec:       template.Spec,
	}
	if template.Spec.FromRunnerSet != nil {
		runner.Name = template.Labels[v1alpha1.RunnerSetNameLabel] + "-" + rand.String(suffixLength) + runnerpod.Ordinal
	}
	metav1.SetMetaDataAnnotation(&runner.ObjectMeta, madeFromAnnotation, runnerpod.Hash(set.Spec.Template))
	return runner
}

func stateOf(runner *v1alpha1.Runner) v1alpha1.RunnerState {
	return cmp.Or(runner.Status.State, v1alpha1.RunnerPending)
}

// oldestFirst returns pointers into items.
func oldestFirst[T any, P interface {
	*T
	metav1.Object
}](items []T) []P {
	sorted := make([]P, len(items))
	for i := range items {
		sorted[i] = &items[i]
	}
	slices.SortFunc(sorted, func(a, b P) int {
		return cmp.Or(a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time), strings.Compare(a.GetName(), b.GetName()))
	})
	return sorted
}

// Tally counts a set's runners, and judges the set. One that is not ready quotes the runner that is worst off.
func Tally(desired int32, runners []v1alpha1.Runner) (v1alpha1.PoolStatus, Verdict) {
	var status v1alpha1.PoolStatus
	var worst Verdict
	var obstacle string
	for _, runner := range oldestFirst(runners) {
		verdict := verdictOf(runner.Generation, runner.Status.Observation)
		if runner.DeletionTimestamp != nil {
			if runner.Status.Phase != "" {
				status.DrainingReplicas++
			}
			if obstacle == "" && runner.Status.Phase != "" && verdict.HoldsUpRemoval() {
				obstacle = fmt.Sprintf("%srunner %s: %s", notRemoved, runner.Name, verdict.Message)
			}
			continue
		}
		status.Replicas++
		if verdict.Ready {
			status.ReadyReplicas++
		} else if verdict.severity() > worst.severity() {
			worst = verdict
			worst.Message = fmt.Sprintf("; runner %s: %s", runner.Name, verdict.Message)
		}
	}
	status.AvailableReplicas = status.ReadyReplicas
	count := fmt.Sprintf("%d of %d runners are ready", min(status.ReadyReplicas, desired), desired)
	if extra := status.Replicas - desired; extra > 0 {
		count += fmt.Sprintf(", and %d more will go once idle", extra)
	}
	if status.ReadyReplicas >= desired {
		return status, Verdict{Ready: true, Reason: ReasonAvailable, Message: count + obstacle}
	}
	return status, Verdict{Reason: cmp.Or(worst.Reason, ReasonStarting), Message: count + worst.Message + obstacle}
}

// verdictOf is empty while a status is not for the current generation.
func verdictOf(generation int64, status v1alpha1.Observation) Verdict {
	if status.ObservedGeneration != generation {
		return Verdict{}
	}
	return Recorded(status)
}
