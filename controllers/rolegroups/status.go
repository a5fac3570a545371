package rolegroups

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/controllers/internal/reconciling"
	"github.com/crdlink/crdlink/controllers/rolegroups/internal/coordinate"
	"github.com/crdlink/crdlink/controllers/rolegroups/internal/desired"
	"github.com/crdlink/crdlink/controllers/rolegroups/internal/plan"
)

// maxMessage is well under what a condition may hold.
const maxMessage = 4000

// withConditions is the only maker of a status, so none lacks the generation that this pass has read.
func (p *pass) withConditions(roles []rbg.RoleStatus, ready, rollout metav1.Condition) rbg.RoleBasedGroupStatus {
	status := rbg.RoleBasedGroupStatus{
		ObservedGeneration: p.group.Generation, RoleStatuses: roles, Conditions: slices.Clone(p.group.Status.Conditions),
		ObservedAnnotations: desired.OfAPI(p.group.Annotations),
	}
	// This message is what a row shows, where events go unseen.
	setReady(&status.Conditions, p.group.Generation, ready.Reason == rbg.ReasonAllRolesReady, ready.Reason, withWarnings(ready.Message, p.warnings))
	setRollout(&status.Conditions, p.group.Generation, rollout.Reason, rollout.Message)
	return status
}

const warningPrefix = "; warning: "

// withWarnings cuts the message first, so that a long one leaves them room.
func withWarnings(message string, warnings []string) string {
	if len(warnings) == 0 {
		return message
	}
	return reconciling.Clip(message, maxMessage/2) + warningPrefix + strings.Join(warnings, warningPrefix)
}

func setReady(conditions *[]metav1.Condition, generation int64, ready bool, reason, message string) {
	setCondition(conditions, rbg.ConditionReady, generation, ready, reason, message)
}

func setRollout(conditions *[]metav1.Condition, generation int64, reason, message string) {
	setCondition(conditions, rbg.ConditionRollingUpdateInProgress, generation, reason != rbg.ReasonUpToDate, reason, message)
}

func setCondition(conditions *[]metav1.Condition, kind string, generation int64, holds bool, reason, message string) {
	meta.SetStatusCondition(conditions, metav1.Condition{
		Type: kind, Status: conditionStatus[holds], ObservedGeneration: generation, Reason: reason,
		Message: reconciling.Clip(strings.ReplaceAll(message, "\n", "; "), maxMessage),
	})
}

// conditionOf is empty if there is none of that type.
func conditionOf(conditions []metav1.Condition, kind string) metav1.Condition {
	return *cmp.Or(meta.FindStatusCondition(conditions, kind), &metav1.Condition{})
}

var conditionStatus = map[bool]metav1.ConditionStatus{true: metav1.ConditionTrue, false: metav1.ConditionFalse}

func (p *pass) status(wanted *desired.Group) rbg.RoleBasedGroupStatus {
	var roles []rbg.RoleStatus
	for _, role := range wanted.Roles {
		roles = append(roles, p.outcomes[role.Name].Status)
	}
	return p.withConditions(roles, p.readyCondition(wanted), p.rolloutCondition(wanted))
}

func (p *pass) readyCondition(wanted *desired.Group) metav1.Condition {
	var causes []string
	if problem := p.problems[""]; problem != nil {
		causes = append(causes, problem.Error())
	}
	for _, role := range wanted.Roles {
		outcome, problem := p.outcomes[role.Name], p.problems[role.Name]
		if outcome.Ready && problem == nil {
			continue
		}
		cause := fmt.Sprintf("role %s has %d/%d ready", role.Name, outcome.Status.ReadyReplicas, role.Replicas)
		if problem != nil {
			cause += ": " + problem.Error()
		} else {
			cause += p.waitsFor(role, outcome.GrowthLimit)
		}
		if problem == nil && len(outcome.Dependencies) == 0 && outcome.Hindrance != "" {
			cause += ": " + outcome.Hindrance
		}
		if key := wanted.TopologyKey(); key != "" && strings.HasSuffix(cause, corev1.PodReasonUnschedulable) {
			cause += fmt.Sprintf(" (the group needs nodes with the label %s, of a value that no other exclusive group has)", key)
		}
		causes = append(causes, cause)
	}
	if len(causes) == 0 {
		return metav1.Condition{Reason: rbg.ReasonAllRolesReady, Message: "all roles are ready"}
	}
	return metav1.Condition{Reason: p.reasonNotReady(), Message: strings.Join(causes, "; ")}
}

func (p *pass) reasonNotReady() string {
	reason := rbg.ReasonRoleNotReady
	for _, role := range slices.Sorted(maps.Keys(p.problems)) {
		if errors.As(p.problems[role], new(nameConflict)) {
			return rbg.ReasonNameConflict
		}
		if problem, ok := errors.AsType[obstacle](p.problems[role]); ok && reason == rbg.ReasonRoleNotReady {
			reason = problem.reason
		}
	}
	return reason
}

// waitsFor continues a sentence about a role with the other roles, or the policy, that hold it back.
func (p *pass) waitsFor(role *desired.Role, limit *coordinate.Limit) string {
	switch dependencies := p.outcomes[role.Name].Dependencies; {
	case p.policy.Invalid != nil && p.policy.Names(role.Name):
		return fmt.Sprintf(", and is held while CoordinatedPolicy %s is invalid: %v", p.group.Name, p.policy.Invalid)
	case len(dependencies) > 0:
		return ", and waits for " + strings.Join(dependencies, ", ")
	case limit != nil && limit.Awaited == role.Name:
		return fmt.Sprintf(", and waits for its own batch under rule %s", limit.Rule)
	case limit != nil:
		return fmt.Sprintf(", and waits for %s under rule %s", limit.Awaited, limit.Rule)
	}
	return ""
}

// rolloutReasons is in rising order of what needs the user's attention.
var rolloutReasons = []string{rbg.ReasonUpToDate, rbg.ReasonUpdating, rbg.ReasonPaused, rbg.ReasonUpdateBlocked}

func (p *pass) rolloutCondition(wanted *desired.Group) metav1.Condition {
	gravest := 0
	var accounts []string
	for _, role := range wanted.Roles {
		outcome := p.outcomes[role.Name]
		gravest = max(gravest, slices.Index(rolloutReasons, outcome.Rollout))
		account := fmt.Sprintf("role %s has %d/%d updated", role.Name, outcome.Status.UpdatedReplicas, role.Replicas)
		switch outcome.Rollout {
		case rbg.ReasonUpToDate:
			continue
		case rbg.ReasonUpdateBlocked:
			account += ": InPlaceOnly can change only images, labels and annotations; undo the edit, or use InPlaceIfPossible"
		case rbg.ReasonPaused:
			account += ", and is paused"
		default:
			account += p.waitsFor(role, outcome.UpdateLimit)
		}
		accounts = append(accounts, account)
	}
	return metav1.Condition{Reason: rolloutReasons[gravest], Message: cmp.Or(strings.Join(accounts, "; "), "no update is due")}
}

// haltedStatus is that of a pass which touches nothing. It keeps the records, and what was last known of the rollout.
func (p *pass) haltedStatus(reason string, cause error) rbg.RoleBasedGroupStatus {
	var roles []rbg.RoleStatus
	for _, role := range p.group.Status.RoleStatuses {
		roles = append(roles, plan.Recount(role, p.pods[role.Name], p.readable[role.Name]))
	}
	rollout := cmp.Or(meta.FindStatusCondition(p.group.Status.Conditions, rbg.ConditionRollingUpdateInProgress),
		&metav1.Condition{Reason: rbg.ReasonUpToDate, Message: "no update is due"})
	return p.withConditions(roles, metav1.Condition{Reason: reason, Message: cause.Error()}, *rollout)
}

// writeStatus fails with a conflict if the group has changed since it was read.
func (p *pass) writeStatus(ctx context.Context, status rbg.RoleBasedGroupStatus) error {
	before := p.group.Status
	// To DeepEqual no list is the same as an empty one, but a row trusts only the latter.
	if equality.Semantic.DeepEqual(status, before) && before.ObservedAnnotations != nil {
		return nil
	}
	p.group.Status = status
	if err := p.client.Status().Update(ctx, p.group); err != nil {
		return cmp.Or(client.IgnoreNotFound(err), errOwnerGone)
	}
	p.alive = true
	edited := before.ObservedGeneration != status.ObservedGeneration
	ready := conditionOf(status.Conditions, rbg.ConditionReady)
	was := conditionOf(before.Conditions, rbg.ConditionReady)
	for _, warning := range p.warnings {
		if edited || strings.Contains(ready.Message, warning) && !strings.Contains(was.Message, warning) {
			p.warn(ctx, "Unsupported", warning)
		}
	}
	needsUser := ready.Reason != rbg.ReasonAllRolesReady && ready.Reason != rbg.ReasonRoleNotReady
	if needsUser && (edited || was.Reason != ready.Reason) {
		p.warn(ctx, ready.Reason, ready.Message)
	}
	return nil
}
