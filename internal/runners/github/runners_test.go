package github_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/runners/fakegithub"
	"github.com/crdlink/crdlink/internal/runners/github"
)

func TestCallersShareOneListingOfAHundredToAPage(t *testing.T) {
	for total, pages := range map[int]int{0: 1, 10: 1, 100: 1, 101: 2, 1000: 10} {
		t.Run(fmt.Sprint(total), func(t *testing.T) {
			r := newRig(t)
			r.register(repository, total)
			var callers sync.WaitGroup
			for range 50 {
				callers.Go(func() {
					listing, err := r.Runners(t.Context(), github.Scope{Repository: "ACME/App"}, time.Minute)
					assert.NoError(t, err)
					assert.Len(t, listing.ByName, total)
				})
			}
			callers.Wait()
			r.clock.Step(time.Minute - time.Second)
			assert.Equal(t, epoch, r.list(time.Minute).At)
			assert.Equal(t, pages, r.requests(fakegithub.ListRunners))

			r.hub.ResetUsage()
			r.clock.Step(time.Second)
			assert.Len(t, r.list(time.Minute).ByName, total)
			assert.Equal(t, fakegithub.Usage{Requests: map[fakegithub.Route]int{fakegithub.ListRunners: pages}, NotModified: pages}, r.hub.Usage(), "no quota is used")
		})
	}
}

func TestAChangeCostsOnlyItsPage(t *testing.T) {
	r := newRig(t)
	runners := r.register(repository, 250)
	r.list(0)
	_, err := r.hub.Occupy(repository, "r150")
	require.NoError(t, err)
	require.NoError(t, r.hub.SetOnline(repository, "r150", false))
	r.hub.ResetUsage()

	listing := r.list(0)
	assert.Equal(t, github.Runner{ID: runners[150].ID, Name: "r150", Busy: true}, listing.ByName["r150"])
	assert.Equal(t, github.Runner{ID: runners[249].ID, Name: "r249", Online: true}, listing.ByName["r249"])
	assert.Equal(t, 1, r.hub.Usage().Quota)
}

func TestFindRunnerSeesWhatAShiftingListingMissed(t *testing.T) {
	r := newRig(t)
	r.register(repository, 150)
	r.hub.Intercept(func(fakegithub.Route) {
		if r.requests(fakegithub.ListRunners) == 2 {
			r.hub.Intercept(nil)
			r.clock.Step(time.Second)
			_, err := r.hub.Register(fakegithub.Runner{Scope: repository, Name: "r0"})
			assert.NoError(t, err)
		}
	})
	listing := r.list(0)
	assert.Equal(t, epoch, listing.At)
	assert.NotContains(t, listing.ByName, "r100")
	assert.EqualValues(t, 151, listing.ByName["r0"].ID, "the newer registration wins")

	for name, want := range map[string]bool{"r100": true, "r1&name=r2": false, "r150": false} {
		_, found, err := r.FindRunner(t.Context(), repository, name)
		require.NoError(t, err)
		assert.Equal(t, want, found, name)
	}
}

func TestAFailedListingIsSharedBriefly(t *testing.T) {
	r := newRig(t)
	r.hub.Fail(fakegithub.Failure{Status: http.StatusBadGateway, Times: 1})
	for range 20 {
		_, err := r.Runners(t.Context(), repository, time.Minute)
		require.ErrorContains(t, err, "listing the runners of repository acme/app: GitHub answered 502")
	}
	assert.Equal(t, 1, r.requests(fakegithub.ListRunners))
	r.clock.Step(5 * time.Second)
	r.list(time.Minute)
}

func TestOneCallersCancellationIsNotShared(t *testing.T) {
	r := newRig(t)
	ctx, cancel := context.WithCancel(t.Context())
	returned := make(chan struct{})
	r.hub.Intercept(func(fakegithub.Route) {
		cancel()
		<-returned
	})
	_, err := r.Runners(ctx, repository, time.Minute)
	close(returned)
	require.ErrorIs(t, err, context.Canceled)
	r.list(time.Minute)
}

func TestRemovalGoesByWhatIsTrueAtTheDelete(t *testing.T) {
	for _, scope := range []github.Scope{repository, organization, enterprise} {
		t.Run(scope.String(), func(t *testing.T) {
			r := newRig(t)
			runners := r.register(scope, 2)
			r.hub.StartJobOnDelete(func(runner fakegithub.Runner) bool { return runner.Name == "r1" })

			assert.ErrorIs(t, r.RemoveRunner(t.Context(), github.Scope{Organization: "other"}, runners[0].ID), github.ErrNotFound)
			assert.NoError(t, r.RemoveRunner(t.Context(), scope, runners[0].ID))
			assert.ErrorIs(t, r.RemoveRunner(t.Context(), scope, runners[0].ID), github.ErrNotFound)
			assert.ErrorIs(t, r.RemoveRunner(t.Context(), scope, runners[1].ID), github.ErrBusy)
			assert.Len(t, r.hub.Runners(scope), 1)
		})
	}
}

func TestJobsCoversEveryPageOfRunsAndOfAMatrix(t *testing.T) {
	r := newRig(t)
	queue := func(job fakegithub.Job, count int) []fakegithub.Job {
		jobs, err := r.hub.QueueCopies(job, count)
		require.NoError(t, err)
		return jobs
	}
	single := queue(fakegithub.Job{Repository: "acme/app", Labels: []string{"gpu"}}, 105)
	matrix := queue(fakegithub.Job{Repository: "acme/app", RunID: single[0].RunID}, 120)
	queue(fakegithub.Job{Repository: "acme/other"}, 1)
	r.register(repository, 1)
	require.NoError(t, r.hub.StartJob(single[0].ID, repository, "r0"))
	require.NoError(t, r.hub.FinishJob(single[1].ID))
	require.NoError(t, r.hub.FinishJob(matrix[0].ID))

	jobs, err := r.activeJobs(t)
	require.NoError(t, err)
	assert.Len(t, jobs, 223)
	assert.Equal(t, github.Job{ID: single[0].ID, Status: github.InProgress, Labels: []string{"gpu"}}, jobs[0])

	r.hub.ResetUsage()
	again, err := r.activeJobs(t)
	require.NoError(t, err)
	assert.Equal(t, jobs, again)
	assert.Zero(t, r.hub.Usage().Quota)

	r.hub.Fail(fakegithub.Failure{Route: fakegithub.ListJobs, Status: http.StatusInternalServerError, Times: 1})
	_, err = r.activeJobs(t)
	assert.ErrorContains(t, err, "500", "a part of the jobs is no answer")

	r.hub.Fail(fakegithub.Failure{Route: fakegithub.ListJobs, Status: http.StatusNotFound, Times: 1})
	jobs, err = r.activeJobs(t)
	require.NoError(t, err)
	assert.Len(t, jobs, 103, "a deleted run has no jobs")
}

// activeJobs returns those of acme/app that need a runner.
func (r *rig) activeJobs(t *testing.T) (jobs []github.Job, err error) {
	runs, err := r.Runs(t.Context(), "acme/app")
	for _, run := range runs {
		jobs = append(jobs, run.Jobs...)
	}
	return slices.DeleteFunc(jobs, func(job github.Job) bool { return job.Status != github.Queued && job.Status != github.InProgress }), err
}

func TestARunThatWaitsForAnApprovalHasItsOtherJobsListed(t *testing.T) {
	r := newRig(t)
	deploy, err := r.hub.Queue(fakegithub.Job{Repository: "acme/app", NeedsApproval: true})
	require.NoError(t, err)
	_, err = r.hub.QueueCopies(fakegithub.Job{Repository: "acme/app", RunID: deploy.RunID}, 2)
	require.NoError(t, err)
	runs, err := r.Runs(t.Context(), "acme/app")
	require.NoError(t, err)
	require.Len(t, runs, 1)
	assert.Equal(t, github.Waiting, runs[0].Status)
	jobs, _ := r.activeJobs(t)
	assert.Len(t, jobs, 2)

	require.NoError(t, r.hub.Approve(deploy.ID))
	jobs, _ = r.activeJobs(t)
	assert.Len(t, jobs, 3)
}

func TestADoubtedTokenIsReplacedAtOnceAndThenWithBackOff(t *testing.T) {
	r := newRig(t)
	current := func() string {
		token, err := r.RegistrationToken(t.Context(), repository)
		require.NoError(t, err)
		return token.Value
	}
	first := current()
	for _, seconds := range []int{0, 10, 20, 40, 80, 160, 300, 300} {
		doubted := current()
		r.DoubtRegistrationToken(repository, doubted)
		if seconds > 0 {
			r.clock.Step(time.Duration(seconds-1) * time.Second)
			assert.Equal(t, doubted, current())
			r.clock.Step(time.Second)
		}
		assert.NotEqual(t, doubted, current())
	}
	last := current()
	r.DoubtRegistrationToken(repository, first)
	r.clock.Step(10 * time.Minute)
	assert.Equal(t, last, current(), "a doubt about an earlier token says nothing of this one")
}

func TestARunThatStartsBetweenTheListingsCountsOnce(t *testing.T) {
	r := newRig(t)
	r.register(repository, 1)
	job, err := r.hub.Queue(fakegithub.Job{Repository: "acme/app"})
	require.NoError(t, err)
	r.hub.Intercept(func(route fakegithub.Route) {
		if route == fakegithub.ListRuns && r.requests(route) == 3 {
			assert.NoError(t, r.hub.StartJob(job.ID, repository, "r0"))
		}
	})
	jobs, err := r.activeJobs(t)
	require.NoError(t, err)
	assert.Len(t, jobs, 1)
	assert.Equal(t, 1, r.requests(fakegithub.ListJobs))
}

func TestVisibleGroups(t *testing.T) {
	r := newRig(t)
	require.NoError(t, r.hub.SetGroup(fakegithub.Group{Organization: "acme", Name: "gpu", Repositories: []string{"app"}}))
	for name, want := range map[string][]string{"app": {"Default", "gpu"}, "acme/app": {"Default", "gpu"}, "web": {"Default"}} {
		groups, err := r.VisibleGroups(t.Context(), "acme", name)
		require.NoError(t, err)
		assert.Equal(t, want, groups, name)
	}
}

func TestNamesStayInTheirPlaceInThePath(t *testing.T) {
	r := newRig(t)
	for _, scope := range []github.Scope{
		{}, {Repository: "acme"}, {Repository: "acme/.."}, {Repository: "a/b/c"}, {Organization: "."}, {Organization: "a", Enterprise: "b"},
	} {
		_, err := r.Runners(t.Context(), scope, 0)
		assert.ErrorIs(t, err, github.ErrNotFound, scope)
	}
	assert.Zero(t, r.hub.Usage().Total())

	odd := github.Scope{Organization: "a?b#c %2f"}
	r.register(odd, 1)
	listing, err := r.Runners(t.Context(), odd, 0)
	require.NoError(t, err)
	assert.Len(t, listing.ByName, 1)
}
