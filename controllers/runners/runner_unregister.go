package runners

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
	"github.com/crdlink/crdlink/controllers/internal/reconciling"
	"github.com/crdlink/crdlink/controllers/runners/internal/access"
	"github.com/crdlink/crdlink/controllers/runners/internal/plan"
	"github.com/crdlink/crdlink/controllers/runners/internal/runnerpod"
	"github.com/crdlink/crdlink/internal/runners/github"
)

// podFinalizer is on the pods of older installations. We only ever release it.
const podFinalizer = "actions.summerwind.dev/runner-pod"

const reasonCleanUpFailed = "CleanUpFailed"

func (p *pass) finalize(ctx context.Context) error {
	// While GitHub has the runner, its job may still be writing to the volumes, from a node that is cut off.
	if done, err := p.remove(ctx); !done {
		return err
	}
	if p.claimsAreUnknown(ctx) {
		p.wait = gateRetry
		return nil
	}
	// The Runner stays until they are free, or a teardown would stop the controller too soon.
	if pending, err := p.releaseClaims(ctx, p.key()); pending || err != nil {
		p.wait = min(cleanUpRetry, p.syncPeriod)
		return err
	}
	p.saved = p.runner.Status.DeepCopy() // The Runner is going, so its status no longer matters.
	return p.setFinalizer(ctx, p.runner, runnerFinalizer, controllerutil.RemoveFinalizer)
}

func (p *pass) renewAfterBackoff(ctx context.Context) error {
	if p.runner.Status.State == v1alpha1.RunnerFailed {
		p.wait = p.failures.of(p.key()).Remaining(p.clock.Now())
		if p.wait > 0 {
			return nil
		}
		p.failures.extend(p.key(), p.clock.Now())
	}
	return p.renew(ctx)
}

// renew removes the pod and its registration, to make way for another pod.
func (p *pass) renew(ctx context.Context) error {
	done, err := p.remove(ctx)
	// A registration that could not be removed stays on record, and the next pod replaces it by name.
	replaceable := p.pod == nil && p.registration.Scope == p.runner.Spec.Scope
	if err != nil || (!done && !replaceable) {
		return err
	}
	next := v1alpha1.Registration{}
	if replaceable {
		next = v1alpha1.Registration{Scope: p.registration.Scope, CredentialsFrom: p.registration.CredentialsFrom, PreviousID: p.registration.ID}
	}
	next.OwnAccount = p.registration.OwnAccount && !done
	*p.registration = next
	p.wait = soon
	p.report(v1alpha1.RunnerPending, plan.Verdict{Reason: plan.ReasonStarting, Message: "creating the pod"})
	return nil
}

// remove unregisters the runner, then deletes its pod, and reports whether nothing is left to do.
func (p *pass) remove(ctx context.Context) (done bool, err error) {
	if p.pod == nil && p.registration.Scope == (v1alpha1.Scope{}) {
		return true, nil
	}
	if !p.registration.Draining {
		p.registration.Draining = true
		p.reportRemoval("unregistering")
		if err := p.save(ctx); err != nil {
			return false, err
		}
	}
	if plan.NeverStarted(p.progress) {
		return false, p.deletePod(ctx)
	}
	if p.progress.Terminating && !runnerpod.GraceEnded(p.pod) && p.untilOverdue(p.pod) <= 0 {
		reconciling.Warn(ctx, p.events, p.runner, "DeletionForced", fmt.Sprintf("node %s has not confirmed the deletion of pod %s, which is now forced", p.pod.Spec.NodeName, p.pod.Name))
		return false, p.deletePod(ctx, force)
	}
	var leftBehind error
	if p.pod == nil || p.progress.Terminating && !plan.MayRun(p.progress) {
		leftBehind = p.cleanUpJob(ctx)
	}
	if apierrors.IsConflict(leftBehind) {
		return false, leftBehind
	}
	answer, cause := p.unregister(ctx)
	steps := plan.Removal(p.progress, answer)
	p.registration.Unregistered = steps.Forget && cause == nil
	if leftBehind != nil {
		p.report(p.removalState(), plan.Verdict{Reason: reasonCleanUpFailed, Message: leftBehind.Error()})
		p.wait = min(cleanUpRetry, p.syncPeriod)
	} else {
		p.explain(ctx, answer, cause)
	}
	if p.pod == nil {
		return steps.Forget && leftBehind == nil, nil
	}
	// A stray pod is the only record of its registration.
	if p.stray() && answer == plan.Unavailable {
		return false, nil
	}
	if err := p.save(ctx); err != nil {
		return false, err
	}
	return false, p.removePod(ctx, steps)
}

const force = client.GracePeriodSeconds(0)

func (p *pass) removePod(ctx context.Context, steps plan.Steps) error {
	if steps.ReleasePod {
		if err := p.setFinalizer(ctx, p.pod, podFinalizer, controllerutil.RemoveFinalizer); err != nil {
			return err
		}
	}
	switch {
	case steps.Force:
		return p.deletePod(ctx, force)
	case p.progress.Terminating:
		// No watch tells of a node that stays silent.
		p.wait = cmp.Or(p.wait, p.syncPeriod)
		if left := p.untilOverdue(p.pod); left > 0 {
			p.wait = min(p.wait, left)
		}
	case steps.DeletePod:
		return p.deletePod(ctx)
	}
	return nil
}

func (p *pass) deletePod(ctx context.Context, options ...client.DeleteOption) error {
	// It would make the pod again.
	if set := p.statefulSet; set != nil {
		if err := p.deleteStatefulSet(ctx, set); err != nil {
			return err
		}
	}
	return p.deleteFor(ctx, p.runner, p.pod, "pod", options...)
}

// unregister also returns the error behind an answer, if there is one.
func (p *pass) unregister(ctx context.Context) (plan.Answer, error) {
	if p.registration.Unregistered {
		return plan.Removed, nil
	}
	gitHub, err := p.access.ClientForRemoval(ctx, p.runner.Namespace, p.credentials())
	if err != nil {
		return answerTo(err), err
	}
	if !plan.MayRun(p.progress) {
		return p.removeByName(ctx, gitHub)
	}
	if p.registration.ID == 0 {
		if _, err := p.lookUp(ctx, gitHub); err != nil {
			return answerTo(err), err
		}
		if p.registration.ID == 0 && p.untilTimeout() > 0 {
			return plan.Awaited, nil
		} else if p.registration.ID == 0 {
			// What looks like an earlier registration of the name may be this pod's, and have a job.
			return p.removeByName(ctx, gitHub)
		}
		// Were the ID lost once the registration has gone, the runner would seem to be still registering.
		if err := p.save(ctx); err != nil {
			return plan.Unavailable, err
		}
	}
	err = gitHub.RemoveRunner(ctx, p.scope(), p.registration.ID)
	if !errors.Is(err, github.ErrNotFound) {
		return answerTo(err), err
	}
	// Lost access gives 404 too, and so does a runner that has registered again under another ID.
	return p.removeByName(ctx, gitHub)
}

func (p *pass) removeByName(ctx context.Context, gitHub *github.Client) (plan.Answer, error) {
	listed, found, err := gitHub.FindRunner(ctx, p.scope(), p.runner.Name)
	switch {
	case err != nil:
		return answerTo(err), err
	case !found && p.registration.ID == 0:
		return plan.Unlisted, nil
	case !found:
		return plan.Removed, nil
	}
	err = gitHub.RemoveRunner(ctx, p.scope(), listed.ID)
	if errors.Is(err, github.ErrNotFound) {
		return plan.Removed, nil
	}
	return answerTo(err), err
}

func answerTo(err error) plan.Answer {
	switch {
	case err == nil:
		return plan.Removed
	case errors.Is(err, github.ErrBusy):
		return plan.Busy
	case errors.Is(err, access.ErrNoCredentials), errors.Is(err, github.ErrBadCredentials), errors.Is(err, github.ErrForbidden), errors.Is(err, github.ErrNotFound):
		return plan.Denied
	}
	return plan.Unavailable
}

// explain reports an answer, and sets the wait that suits it. What needs a person also gets a warning, once.
func (p *pass) explain(ctx context.Context, answer plan.Answer, cause error) {
	before := plan.Recorded(p.runner.Status.Observation)
	warn := func(reason, message string) {
		if reason != before.Reason {
			reconciling.Warn(ctx, p.events, p.runner, reason, message)
		}
	}
	switch {
	case answer == plan.Awaited:
		p.reportRemoval("waiting for the runner to register, since it could take a job at any moment")
	case answer == plan.Busy && plan.MayRun(p.progress):
		p.reportRemoval(plan.WaitingForJob)
		p.wait = min(busyRetry, p.syncPeriod)
	case answer == plan.Busy:
		verdict := plan.Verdict{Reason: "StillBusy", Message: fmt.Sprintf("the runner has stopped, but %s still has it running a job; cancel that job to free the registration", p.scope())}
		warn(verdict.Reason, verdict.Message)
		p.report(p.removalState(), verdict)
		p.wait = min(busyRetry, p.syncPeriod)
	case cause != nil:
		if answer == plan.Denied && plan.MayRun(p.progress) {
			cause = fmt.Errorf("%w. It is kept, as it may have a job: give the credentials access again, or let it go with `kubectl delete pod -n %s %s`", cause, p.pod.Namespace, p.pod.Name)
		}
		if answer == plan.Denied {
			warn(access.Reason(cause), fmt.Sprintf("runner %s cannot be unregistered from %s: %v", p.runner.Name, p.scope(), cause))
		}
		p.reportGitHub(p.removalState(), cause)
	default:
		p.reportRemoval("waiting for the pod to go")
	}
}

func (p *pass) reportRemoval(message string) {
	p.report(p.removalState(), plan.Verdict{Reason: string(v1alpha1.RunnerDraining), Message: message})
}

// removalState stays Failed until the pod has gone, which is how long a set counts a failed runner.
func (p *pass) removalState() v1alpha1.RunnerState {
	if p.runner.Status.State == v1alpha1.RunnerFailed && p.progress.Stage != runnerpod.Absent {
		return v1alpha1.RunnerFailed
	}
	return v1alpha1.RunnerDraining
}
