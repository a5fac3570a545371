package fakegithub

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/runners/github"
	"github.com/crdlink/crdlink/internal/testenv"
)

func TestWhoTakesAJob(t *testing.T) {
	gpu := []string{"gpu"}
	for _, c := range []struct {
		name   string
		runner Runner
		labels []string
		takes  bool
	}{
		{"labels in any case", Runner{Scope: repository, Labels: gpu}, []string{"self-hosted", "linux", "GPU"}, true},
		{"a missing label", Runner{Scope: repository, Labels: gpu}, []string{"gpu", "big"}, false},
		{"no labels", Runner{Scope: repository}, nil, false},
		{"another repository", Runner{Scope: github.Scope{Repository: "acme/web"}, Labels: gpu}, gpu, false},
		{"the owner", Runner{Scope: organization, Labels: gpu, Group: "new"}, gpu, true},
		{"a group kept for others", Runner{Scope: organization, Labels: gpu, Group: "private"}, gpu, false},
		{"another owner", Runner{Scope: github.Scope{Organization: "other"}, Labels: gpu}, gpu, false},
		{"the enterprise", Runner{Scope: github.Scope{Enterprise: "corp"}, Labels: gpu}, gpu, true},
		{"another enterprise", Runner{Scope: github.Scope{Enterprise: "acme"}, Labels: gpu}, gpu, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := start(t, Options{})
			require.NoError(t, r.SetGroup(Group{Organization: "acme", Name: "private", Repositories: []string{"web"}}))
			c.runner.Name = "r"
			r.add(c.runner)
			_, err := r.QueueCopies(Job{Repository: "Acme/App", Enterprise: "corp", Labels: c.labels}, 2)
			require.NoError(t, err)
			r.Dispatch()
			assert.Equal(t, c.takes, r.Jobs()[0].Status == github.InProgress)
			assert.Equal(t, github.Queued, r.Jobs()[1].Status)
		})
	}
}

func TestConnectChecksTheToken(t *testing.T) {
	r := start(t, Options{})
	token := r.registrationToken()
	assert.ErrorContains(t, r.Connect("a", "test", Runner{Scope: repository, Name: "r"}), "was not issued")
	assert.ErrorContains(t, r.Connect("a", token, Runner{Scope: organization, Name: "r"}), "is for repository acme/app, not organization acme")
	r.clock.Step(time.Hour - time.Second)
	assert.NoError(t, r.Connect("b", token, Runner{Scope: repository, Name: "r"}))
	r.clock.Step(time.Second)
	assert.ErrorContains(t, r.Connect("c", token, Runner{Scope: repository, Name: "r"}), "expired")
	assert.Equal(t, map[string]Host{"b": {}}, r.Hosts())
}

func TestReplacingABusyRunnerLosesItsJob(t *testing.T) {
	r := start(t, Options{})
	old := r.add(Runner{Scope: repository, Name: "r\nx", Ephemeral: true})
	_, err := r.Occupy(repository, old.Name)
	require.NoError(t, err)
	assert.Equal(t, []Runner{r.add(old)}, r.Runners(repository))
	assert.NotEqual(t, old.ID, r.Runners(repository)[0].ID)
	assert.Len(t, r.LostJobs(), 1)
	assert.True(t, r.logged("job 2 finished on r x: failure"), "an event takes one line")
}

func TestOldJobsAreForgottenButNotLostOnes(t *testing.T) {
	r := start(t, Options{})
	require.NoError(t, r.Connect("host", r.registrationToken(), Runner{Scope: repository, Name: "r"}))
	lost, err := r.Occupy(repository, "r")
	require.NoError(t, err)
	r.Disconnect("host")
	assert.Equal(t, 422, r.request("DELETE", runnersPath+"/1", "").status, "it stays busy")
	require.NoError(t, r.FinishJob(lost.ID))
	for range maxCompletedJobs + 5 {
		require.NoError(t, r.FinishJob(r.enqueue(0).ID))
	}
	assert.Len(t, r.Jobs(), maxCompletedJobs+1)
	assert.Len(t, r.LostJobs(), 1)
}

func TestARestartGoesOnFromTheStateFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "state.json")
	before := start(t, Options{StateFile: path})
	token := before.registrationToken()
	require.NoError(t, before.Connect("a", token, Runner{Scope: repository, Name: "once", Ephemeral: true}))
	before.add(Runner{Scope: repository, Name: "lasting"})
	before.enqueue(time.Minute, "self-hosted")
	last := before.enqueue(2*time.Minute, "self-hosted")
	before.Dispatch()
	// Read before Close, as after a kill.
	saved, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.NotContains(t, string(saved), token)
	assert.Contains(t, string(saved), github.InProgress)
	before.Close()

	r := start(t, Options{StateFile: path})
	assert.Equal(t, before.Runners(repository), r.Runners(repository))
	assert.Equal(t, before.Jobs(), r.Jobs())
	r.clock.Step(time.Minute)
	testenv.Until(t, "the ephemeral runner's job to end", func() bool { return r.Hosts()["a"].Done })
	require.NoError(t, r.Connect("b", token, Runner{Scope: repository, Name: "later"}))
	runners := r.Runners(repository)
	require.Len(t, runners, 2)
	assert.Equal(t, last.ID, runners[0].Job)
	assert.Greater(t, runners[1].ID, last.ID)
}

func TestAFileThatIsNotOurStateIsLeftAlone(t *testing.T) {
	for _, text := range []string{
		"notes", `{"name": "package"}`, `{"format": "crdlink.dev/fake-github/v2"}`, `{"format": "` + stateFormat + `", "runners": [null]}`,
	} {
		path := filepath.Join(t.TempDir(), "state.json")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		_, err := Start(Options{Token: "test", StateFile: path})
		assert.ErrorContains(t, err, path+" is not a state file")
		after, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, text, string(after))
	}
	_, err := Start(Options{Token: "test", StateFile: t.TempDir()})
	assert.ErrorContains(t, err, "not a regular file")
}
