package e2e

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/runners/fakegithub"
	"github.com/crdlink/crdlink/internal/testenv"
)

func runnersProject(t *testing.T) *project {
	p := newProjectAlone(t, "runners")
	p.asDeployed("runners")
	testenv.Binary(t, "fake-github")
	p.env = append(p.env, "GITHUB_TOKEN=the-users-own")
	return p
}

// reopenFake goes on from where the fake of a Tilt that has ended left off.
func reopenFake(t *testing.T, tilt *tilt) (*fakegithub.Server, fakegithub.Status) {
	file := regexp.MustCompile(`--state=(\S+\.json)`).FindStringSubmatch(tilt.Output())
	require.NotNil(t, file)
	t.Cleanup(func() { _ = os.Remove(file[1]) })
	hub, err := fakegithub.Start(fakegithub.Options{Token: "any", StateFile: file[1]})
	require.NoError(t, err)
	status, err := fakegithub.Remote{Address: hub.Address(), Token: "any"}.Status(t.Context())
	require.NoError(t, err)
	return hub, status
}

func TestAPoolFollowsItsJobsAndTiltDownUnregistersIt(t *testing.T) {
	p := runnersProject(t)
	pods := func(count int) {
		testenv.Until(t, "the pool has the right size", func() bool { return len(p.List("Pod", "actions-runner")) == count })
	}
	tilt := p.up()
	tilt.AwaitOutput("pool │", "[simulated] pod "+p.Namespace+"/pool-")
	tilt.await("pool", green)
	pods(1)

	tilt.click("fake-github-queue", map[string]string{"count": "4", "duration": "3s"})
	pods(3)
	for range 4 {
		tilt.AwaitOutput("fake-github │", "finished")
	}
	pods(1)
	tilt.await("pool", green)

	tilt.click("fake-github-queue", map[string]string{"repository": `$(touch pwned)"`})
	tilt.AwaitOutput("fake-github │", "$(touch pwned)")
	assert.NoFileExists(t, p.dir+"/pwned")

	tilt.click("fake-github-queue", map[string]string{"count": "1", "duration": "1h"})
	tilt.AwaitOutput("fake-github │", "started")
	tilt.Stop()

	p.edit("Tiltfile", "'pool.yaml'", "'pool.yaml', timeout='8s'")
	assert.Contains(t, p.down().Fails().LastLines(8), "its job")
	hub, busy := reopenFake(t, tilt)
	require.Len(t, busy.Runners, 1)
	require.NoError(t, hub.FinishJob(busy.Jobs[len(busy.Jobs)-1].ID))
	hub.Close()

	p.edit("Tiltfile", "'8s'", "'1m'")
	down := p.down().Succeeds()
	assert.NotContains(t, down.Output(), "ERROR")
	hub, left := reopenFake(t, tilt)
	hub.Close()
	assert.Empty(t, left.Runners)
	assert.Zero(t, left.LostJobs)
	assert.Nil(t, p.Get("CRD", "runners.actions.summerwind.dev"))
	pods(0)
	assert.NotContains(t, tilt.Output()+down.Output(), "the-users-own")
	assert.NotContains(t, tilt.Output()+down.Output(), "forbidden")
}
