package runners_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/crdlink/crdlink/internal/runners/fakegithub"
	"github.com/crdlink/crdlink/internal/runners/github"
	"github.com/crdlink/crdlink/internal/testenv"
)

// chaos is a pool under the things that can happen to one.
type chaos struct {
	*rig
	draw               *rapid.T
	kind               string
	replicas, template int
	// jobsOnDelete is how many of the next DELETEs find that a job has just started.
	jobsOnDelete atomic.Int32
	// dying says that the controller is to be killed, once it has made writesLeft more writes.
	dying      atomic.Bool
	writesLeft atomic.Int64
}

var templates = []string{inApp, lasting, lasting + ", dockerEnabled: false", "organization: acme"}

func TestNoJobIsLostAndNoRegistrationLeaks(t *testing.T) {
	for name, kind := range map[string]string{"deployment": deploymentKind, "set": runnerSetKind} {
		t.Run(name, func(t *testing.T) { testChaos(t, kind) })
	}
}

func testChaos(t *testing.T, kind string) {
	testenv.CostlyProperty(t, 3, func(draw *rapid.T) {
		c := &chaos{rig: newRig(testenv.Case(t, draw)), draw: draw, kind: kind, replicas: 3, template: rapid.IntRange(0, len(templates)-1).Draw(draw, "template")}
		c.controller.Wrap = func(next http.RoundTripper) http.RoundTripper { return c.cutOff(c.observeDeletions(next)) }
		c.hub.StartJobOnDelete(func(fakegithub.Runner) bool { return c.jobsOnDelete.Add(-1) >= 0 })
		c.start().simulate()
		c.apply()
		c.awaitPoolOf(kind, c.replicas)
		// Every case has every kind of step, twice, in an order of its own.
		steps := []func(){c.scale, c.roll, c.queue, c.finishJobs, c.startJobsOnDelete, c.breakGitHub, c.kill, c.deleteRunner}
		for _, step := range rapid.Permutation(slices.Concat(steps, steps)).Draw(draw, "steps") {
			step()
			c.letItAct()
			require.Empty(draw, c.hub.LostJobs())
		}

		c.hub.ClearFailures()
		c.settle()
		c.startJobsOnDelete()
		c.replicas = 0
		c.apply()
		c.settle()
		require.Empty(draw, c.hub.LostJobs())
	})
}

func (c *chaos) apply() {
	if c.kind == runnerSetKind {
		c.Apply(runnerSet(c.replicas, templates[c.template]+claiming("none", "cache")))
	} else {
		c.Apply(pool(c.replicas, templates[c.template]))
	}
}

// kill gives the controller work, lets it make a drawn number of writes and no more, and starts a new one.
func (c *chaos) kill() {
	c.writesLeft.Store(rapid.Int64Range(0, 40).Draw(c.draw, "writes before the kill"))
	c.dying.Store(true)
	rapid.SampledFrom([]func(){c.roll, c.scale, c.deleteRunner}).Draw(c.draw, "work")()
	began := time.Now()
	c.until("the controller has been cut off, or has finished", func() bool { return c.writesLeft.Load() < 0 || time.Since(began) > 5*syncPeriod })
	c.controller.Stop()
	c.dying.Store(false)
	c.start()
}

func (c *chaos) cutOff(next http.RoundTripper) http.RoundTripper {
	return testenv.RoundTripper(func(request *http.Request) (*http.Response, error) {
		if c.dying.Load() && request.Method != http.MethodGet && c.writesLeft.Add(-1) < 0 {
			return nil, errors.New("killed")
		}
		return next.RoundTrip(request)
	})
}

func (c *chaos) scale() {
	c.replicas = rapid.IntRange(0, 5).Draw(c.draw, "replicas")
	c.apply()
}

func (c *chaos) roll() {
	c.template = (c.template + rapid.IntRange(1, len(templates)-1).Draw(c.draw, "next template")) % len(templates)
	c.apply()
}

func (c *chaos) queue() {
	_, err := c.hub.QueueCopies(fakegithub.Job{Repository: app.Repository, Labels: []string{"self-hosted"}}, rapid.IntRange(1, 3).Draw(c.draw, "jobs"))
	require.NoError(c.draw, err)
}

func (c *chaos) finishJobs() {
	for _, job := range c.hub.Jobs() {
		if job.Status != fakegithub.Completed {
			require.NoError(c.draw, c.hub.FinishJob(job.ID))
		}
	}
}

func (c *chaos) startJobsOnDelete() {
	c.jobsOnDelete.Store(rapid.Int32Range(1, 3).Draw(c.draw, "jobsOnDelete"))
}

// breakGitHub leaves out refused credentials, with which a finished runner's registration is given up by design.
func (c *chaos) breakGitHub() {
	c.hub.Fail(fakegithub.Failure{
		Route:      rapid.SampledFrom([]fakegithub.Route{fakegithub.DeleteRunner, "", fakegithub.ListRunners, fakegithub.FindRunner}).Draw(c.draw, "route"),
		Status:     rapid.SampledFrom([]int{502, 0, 429}).Draw(c.draw, "status"),
		Applied:    rapid.Bool().Draw(c.draw, "applied"),
		Times:      rapid.IntRange(1, 3).Draw(c.draw, "times"),
		RetryAfter: time.Second,
	})
}

func (c *chaos) deleteRunner() {
	index := rapid.IntRange(0, 9).Draw(c.draw, "runner")
	if all := c.runners(); len(all) > 0 {
		_ = c.client.Delete(c.T.Context(), &all[index%len(all)]) // It may have gone by itself.
	}
}

// letItAct ends after a drawn number of the controller's writes, or a poll, so that the next step finds work half done.
func (c *chaos) letItAct() {
	writes := c.controller.Writes.Load() + rapid.Int64Range(0, 30).Draw(c.draw, "writes")
	began := time.Now()
	c.until("the controller has acted", func() bool { return c.controller.Writes.Load() >= writes || time.Since(began) > syncPeriod })
}

// settle ends jobs until the pool is as asked, and Runners, pods and registrations are the same names. No claim is left over.
func (c *chaos) settle() {
	c.until(fmt.Sprint("there are ", c.replicas, " runners, with a pod and a registration each and no others"), func() bool {
		c.letJobsRun()
		c.finishJobs()
		var registered []string
		for _, runner := range slices.Concat(c.hub.Runners(app), c.hub.Runners(github.Scope{Organization: "acme"})) {
			registered = append(registered, runner.Name)
		}
		slices.Sort(registered)
		claims := 0
		if c.kind == runnerSetKind {
			claims = c.replicas
		}
		return len(c.names("PersistentVolumeClaim")) == claims && len(registered) == c.replicas && slices.Equal(registered, c.names(runnerKind)) && slices.Equal(registered, c.names("Pod")) && len(c.names(setKind)) == 1
	})
}

// letJobsRun keeps any job running for a poll, which is time enough for a wrong deletion to lose it.
func (c *chaos) letJobsRun() {
	c.until("no job is new", func() bool {
		return !slices.ContainsFunc(c.hub.Jobs(), func(job fakegithub.Job) bool {
			return job.Status == github.InProgress && time.Since(job.StartedAt) < syncPeriod
		})
	})
	require.Empty(c.draw, c.hub.LostJobs())
}
