package rolegroups

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/controllers/rolegroups/internal/desired"
)

// condition is empty until the group's status is about the set's current template.
func (m setMember) condition(kind string) metav1.Condition {
	status := m.Status
	if !m.current || status.ObservedGeneration != m.Generation || !slices.Equal(status.ObservedAnnotations, desired.OfAPI(m.Annotations)) {
		return metav1.Condition{}
	}
	return conditionOf(status.Conditions, kind)
}

// unreadyReasons is in rising order of what needs the user's attention.
var unreadyReasons = []string{
	rbg.ReasonRoleNotReady, rbg.ReasonPortsExhausted, rbg.ReasonProfileNotFound, rbg.ReasonPodGroupUnavailable, rbg.ReasonNameConflict, rbg.ReasonInvalidSpec,
}

// gravest returns the first of the conditions whose reason is latest in reasons, with its group's name before its message.
func (p *setPass) gravest(kind string, reasons []string) (found metav1.Condition) {
	for _, member := range p.members {
		if c := member.condition(kind); slices.Index(reasons, c.Reason) > slices.Index(reasons, found.Reason) {
			found = metav1.Condition{Reason: c.Reason, Message: fmt.Sprintf("group %s: %s: %s", member.Name, c.Reason, c.Message)}
		}
	}
	return found
}

func (p *setPass) report(ctx context.Context) error {
	before := p.set.Status.DeepCopy()
	status := &p.set.Status
	status.ObservedGeneration = p.set.Generation
	status.Replicas = int32(len(p.members))
	status.ReadyReplicas = 0
	for _, member := range p.members {
		if member.condition(rbg.ConditionReady).Status == metav1.ConditionTrue {
			status.ReadyReplicas++
		}
	}
	reason, message := p.readiness()
	if misplaced := desired.OfAPI(p.set.Annotations); len(misplaced) > 0 {
		message = withWarnings(message, []string{"the set's own annotations are ignored; move " + strings.Join(misplaced, ", ") + " to groupTemplate.annotations"})
	}
	setReady(&status.Conditions, p.set.Generation, reason == rbg.ReasonAllReplicasReady, reason, message)
	// A group is Ready throughout a rollout that takes no pod down.
	rollout := cmp.Or(p.gravest(rbg.ConditionRollingUpdateInProgress, rolloutReasons[1:]), metav1.Condition{Reason: rbg.ReasonUpToDate, Message: "no update is due"})
	setRollout(&status.Conditions, p.set.Generation, rollout.Reason, rollout.Message)
	if equality.Semantic.DeepEqual(before, status) {
		return nil
	}
	return client.IgnoreNotFound(p.client.Status().Update(ctx, p.set))
}

func (p *setPass) readiness() (reason, message string) {
	wanted := ptr.Deref(p.set.Spec.Replicas, 1)
	message = fmt.Sprintf("%d/%d groups are ready", p.set.Status.ReadyReplicas, wanted)
	worst := p.gravest(rbg.ConditionReady, unreadyReasons)
	if p.problem != nil {
		worst = metav1.Condition{Message: p.problem.Error()}
	}
	if worst.Message != "" {
		message += "; " + worst.Message
	}
	switch {
	case apierrors.IsInvalid(p.problem), worst.Reason == rbg.ReasonInvalidSpec:
		return rbg.ReasonInvalidSpec, message
	case errors.As(p.problem, new(foreignGroup)), worst.Reason == rbg.ReasonNameConflict:
		return rbg.ReasonNameConflict, message
	case p.set.Status.ReadyReplicas < wanted:
		return rbg.ReasonReplicasNotReady, message
	}
	// The groups have one template, and so the same warnings.
	if _, warnings, found := strings.Cut(p.gravest(rbg.ConditionReady, []string{rbg.ReasonAllRolesReady}).Message, warningPrefix); found {
		message += warningPrefix + warnings
	}
	return rbg.ReasonAllReplicasReady, message
}
