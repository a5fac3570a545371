package rolegroups

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/controllers/rolegroups/internal/desired"
	"github.com/crdlink/crdlink/controllers/rolegroups/internal/plan"
)

// maxMessage is well under what a condition may hold.
const maxMessage = 4000

// withConditions is the only maker of a status, so none lacks the generation that this pass has read.
func (p *pass) withConditions(roles []rbg.RoleStatus, ready, rollout metav1.Condition) rbg.RoleBasedGroupStatus {
	status := rbg.RoleBasedGroupStatus{ObservedGeneration: p.group.Generation, RoleStatuses: roles, Conditions: slices.Clone(p.group.Status.Conditions)}
	ready.Type = rbg.ConditionReady
	ready.Status = conditionStatus[ready.Reason == rbg.ReasonAllRolesReady]
	rollout.Type = rbg.ConditionRollingUpdateInProgress
	rollout.Status = conditionStatus[rollout.Reason != rbg.ReasonUpToDate]
	for _, c := range []metav1.Condition{ready, rollout} {
		c.ObservedGeneration = p.group.Generation
		c.LastTransitionTime = metav1.NewTime(p.now)
		c.Message = fmt.Sprintf("%.*s", maxMessage, c.Message)
		meta.SetStatusCondition(&status.Conditions, c)
	}
	return status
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
		switch awaited := p.awaited(role); {
		case problem != nil:
			cause += ": " + problem.Error()
		case len(awaited) > 0:
			cause += ", and waits for " + strings.Join(awaited, ", ")
		case outcome.Hindrance != "":
			cause += ": " + outcome.Hindrance
		}
		causes = append(causes, cause)
	}
	if len(causes) == 0 {
		// This message is what a row shows, where events go unseen.
		return metav1.Condition{Reason: rbg.ReasonAllRolesReady, Message: strings.Join(append([]string{"all roles are ready"}, p.unsupported...), "; warning: ")}
	}
	ready := metav1.Condition{Reason: rbg.ReasonRoleNotReady, Message: strings.Join(causes, "; ")}
	for _, problem := range p.problems {
		if errors.As(problem, new(nameConflict)) {
			ready.Reason = rbg.ReasonNameConflict
		}
	}
	return ready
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
		switch awaited := p.awaited(role); {
		case outcome.Rollout == rbg.ReasonUpToDate:
			continue
		case outcome.Rollout == rbg.ReasonUpdateBlocked:
			account += ": InPlaceOnly can change only images, labels and annotations; undo the edit, or use InPlaceIfPossible"
		case outcome.Rollout == rbg.ReasonPaused:
			account += ", and is paused"
		case len(awaited) > 0:
			account += ", and waits for " + strings.Join(awaited, ", ")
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
	return p.withConditions(roles, metav1.Condition{Reason: reason, Message: strings.ReplaceAll(cause.Error(), "\n", "; ")}, *rollout)
}

// writeStatus fails with a conflict if the group has changed since it was read.
func (p *pass) writeStatus(ctx context.Context, status rbg.RoleBasedGroupStatus) error {
	before := p.group.Status
	if equality.Semantic.DeepEqual(status, before) {
		return nil
	}
	p.group.Status = status
	if err := p.client.Status().Update(ctx, p.group); err != nil {
		return cmp.Or(client.IgnoreNotFound(err), errGroupGone)
	}
	p.alive = true
	edited := before.ObservedGeneration != status.ObservedGeneration
	if edited {
		for _, warning := range p.unsupported {
			p.warn(ctx, "Unsupported", warning)
		}
	}
	ready := meta.FindStatusCondition(status.Conditions, rbg.ConditionReady)
	was := meta.FindStatusCondition(before.Conditions, rbg.ConditionReady)
	needsUser := ready.Reason == rbg.ReasonInvalidSpec || ready.Reason == rbg.ReasonNameConflict
	isNew := edited || was == nil || was.Reason != ready.Reason
	if needsUser && isNew {
		p.warn(ctx, ready.Reason, ready.Message)
	}
	return nil
}
