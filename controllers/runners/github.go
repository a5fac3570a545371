package runners

import (
	"context"
	"time"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
	"github.com/crdlink/crdlink/controllers/runners/internal/access"
	"github.com/crdlink/crdlink/controllers/runners/internal/plan"
	"github.com/crdlink/crdlink/internal/runners/github"
)

// checkAccess tries the credentials of a pool at zero, which has no runner to find them wanting. It returns the
// verdict, changed if they fail, and when to try again. That costs a share of the scope's listing.
func (e env) checkAccess(ctx context.Context, namespace string, spec *v1alpha1.RunnerSpec, verdict plan.Verdict) (plan.Verdict, time.Duration) {
	gitHub, err := e.access.Client(ctx, namespace, spec.GitHubAPICredentialsFrom)
	var listing github.Listing
	if err == nil {
		listing, err = gitHub.Runners(ctx, github.Scope(spec.Scope), e.syncPeriod)
	}
	if err != nil {
		return e.gitHubFailure(err)
	}
	return verdict, max(e.syncPeriod-e.clock.Since(listing.At), soon)
}

// gitHubFailure words a failure to use GitHub, and says when trying again may help.
func (e env) gitHubFailure(err error) (plan.Verdict, time.Duration) {
	wait, limited := access.RetryAfter(err, e.clock.Now())
	if !limited {
		wait = eagerPoll
	}
	// Not the whole of a rate limit, since new credentials would end it.
	return plan.Verdict{Reason: access.Reason(err), Message: err.Error()}, min(wait, e.syncPeriod)
}
