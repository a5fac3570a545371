package runners

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
	"github.com/crdlink/crdlink/controllers/runners/internal/plan"
	"github.com/crdlink/crdlink/controllers/runners/internal/runnerpod"
	"github.com/crdlink/crdlink/internal/runners/github"
)

// ended reports whether the pod has had its day, and if so says why. It asks GitHub nothing.
func (p *pass) ended() bool {
	status := &p.runner.Status
	switch {
	case p.registration.Generation != p.runner.Generation:
		p.reportState(v1alpha1.RunnerFinished, "the spec has changed")
	case (status.State == v1alpha1.RunnerFinished || status.State == v1alpha1.RunnerFailed) && meta.IsStatusConditionFalse(status.Conditions, v1alpha1.ConditionReady):
	case p.pod == nil || p.progress.Terminating:
		p.reportState(v1alpha1.RunnerFinished, "the pod was deleted")
	case p.progress.Stage == runnerpod.Failed:
		p.reportState(v1alpha1.RunnerFailed, p.progress.Message)
	case p.progress.Stage != runnerpod.Succeeded:
		return false
	default:
		state := v1alpha1.RunnerFinished
		if early := min(shortestLife, p.syncPeriod) - p.clock.Since(p.pod.CreationTimestamp.Time); early > 0 && p.registration.ID == 0 {
			state = v1alpha1.RunnerPending
			p.wait = early
		}
		p.report(state, plan.Verdict{Reason: string(v1alpha1.RunnerFinished), Message: "the runner has exited"})
	}
	return true
}

// observe judges a pod that has not ended. At rest it costs no request but its share of the scope's listing.
func (p *pass) observe(ctx context.Context) {
	if p.progress.Stage != runnerpod.Running {
		p.report(v1alpha1.RunnerPending, plan.Verdict{Reason: cmp.Or(p.progress.Reason, plan.ReasonStarting), Message: cmp.Or(p.progress.Message, "the pod is starting")})
		p.wait = p.untilTimeout()
		if p.wait > 0 {
			return
		}
	}
	state := v1alpha1.RunnerRegistering
	if p.registration.ID != 0 {
		state = cmp.Or(p.runner.Status.State, v1alpha1.RunnerOffline)
	}
	gitHub, err := p.access.Client(ctx, p.runner.Namespace, p.credentials())
	var listed github.Runner
	if err == nil {
		listed, err = p.lookUp(ctx, gitHub)
	}
	if err != nil {
		p.reportGitHub(state, err)
		return
	}
	p.report(plan.Judge(plan.ObservedRunner{
		Pod: p.progress, Listed: listed, Scope: p.scope(), WasListed: p.registration.ID != 0, TimedOut: p.untilTimeout() <= 0,
		OfflineFor: p.timeOffline(listed),
	}))
}

// timeOffline notes when the runner went offline, and returns the time since. Only being online clears the note.
func (p *pass) timeOffline(listed github.Runner) time.Duration {
	if listed.Online {
		p.registration.OfflineSince = nil
	}
	if listed.Online || listed.ID == 0 {
		return 0
	}
	p.registration.OfflineSince = cmp.Or(p.registration.OfflineSince, new(metav1.NewTime(p.clock.Now()).Rfc3339Copy()))
	return p.clock.Since(p.registration.OfflineSince.Time)
}

// lookUp finds the runner in the shared listing, notes its ID, and sets the wait for the next listing. Once the
// timeout has passed, an absence is confirmed, as pages can shift. The result is zero if the runner is not there.
func (p *pass) lookUp(ctx context.Context, gitHub *github.Client) (github.Runner, error) {
	timedOut := p.untilTimeout() <= 0
	period := p.syncPeriod
	if !timedOut && (p.registration.ID == 0 || p.runner.Status.State == v1alpha1.RunnerOffline) {
		period = min(period, eagerPoll)
	}
	listing, err := gitHub.Runners(ctx, p.scope(), period)
	if err != nil {
		return github.Runner{}, err
	}
	listed := listing.ByName[p.runner.Name]
	if timedOut && !p.isOurs(listed) {
		listed, _, err = gitHub.FindRunner(ctx, p.scope(), p.runner.Name)
		if err != nil {
			return github.Runner{}, fmt.Errorf("confirming that the runner is not registered: %w", err)
		}
	}
	if !listed.Online && !timedOut {
		period = min(period, eagerPoll)
	}
	// Every runner of the scope wakes when the listing runs out, so one request serves them all.
	p.wait = max(period-p.clock.Since(listing.At), soon)
	if !p.isOurs(listed) {
		return github.Runner{}, nil
	}
	p.registration.ID = listed.ID
	return listed, nil
}

// isOurs tells the pod's registration from an earlier one of its name. One that replaces another may keep its ID,
// and is then known by being online for longer than the earlier one could be.
func (p *pass) isOurs(listed github.Runner) bool {
	if listed.ID == 0 || listed.ID != p.registration.PreviousID {
		return listed.ID != 0
	}
	runningLongEnough := p.progress.Stage == runnerpod.Running && p.clock.Since(p.progress.Since) > staleOnline
	return listed.ID == p.registration.ID || listed.Online && runningLongEnough
}

// untilTimeout does not run down while the pod waits for a node.
func (p *pass) untilTimeout() time.Duration {
	if p.progress.Stage == runnerpod.Unscheduled {
		return registrationTimeout
	}
	return registrationTimeout - p.clock.Since(p.progress.Since)
}

func (p *pass) scope() github.Scope { return github.Scope(p.registration.Scope) }

// credentials are the spec's, which the user can mend, for as long as the spec is about the recorded scope.
func (p *pass) credentials() *v1alpha1.CredentialsSource {
	if p.runner.Spec.Scope == p.registration.Scope {
		return p.runner.Spec.GitHubAPICredentialsFrom
	}
	return p.registration.CredentialsFrom
}
