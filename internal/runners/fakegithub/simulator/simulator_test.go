package simulator_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/crdlink/crdlink/internal/runners/fakegithub"
	"github.com/crdlink/crdlink/internal/runners/fakegithub/simulator"
	"github.com/crdlink/crdlink/internal/runners/github"
	"github.com/crdlink/crdlink/internal/testenv"
)

var (
	shared testenv.PackageSandbox
	scope  = github.Scope{Repository: "acme/app"}
)

func TestMain(m *testing.M) { os.Exit(shared.Run(m)) }

type rig struct {
	*testenv.World
	hub     *fakegithub.Server
	clock   *clocktesting.FakeClock
	options fakegithub.Options
	client  *github.Client
	stop    func()
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{World: testenv.NewWorld(t, shared.Cluster(t)), clock: clocktesting.NewFakeClock(time.Now())}
	r.options = fakegithub.Options{Token: "test", Clock: r.clock, StateFile: filepath.Join(t.TempDir(), "state"), Log: func(line string) { t.Log(line) }}
	r.start()
	var err error
	r.client, err = github.NewPool(r.hub.APIURL(), r.clock).Client(github.Credentials{Token: "test"})
	require.NoError(t, err)
	return r
}

// start runs a fake and its simulator, on the address of the last one if there was one.
func (r *rig) start() {
	hub, err := fakegithub.Start(r.options)
	require.NoError(r.T, err)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(r.T, simulator.Run(ctx, hub, r.Cluster.Config)) })
	r.hub, r.options.Address = hub, hub.Address()
	r.stop = func() {
		cancel()
		running.Wait()
		hub.Close()
	}
	r.T.Cleanup(r.stop)
}

// addPod takes the insides of the annotations' map, and variables that replace the usual ones.
func (r *rig) addPod(name, annotations string, overrides ...string) {
	token, err := r.client.RegistrationToken(r.T.Context(), scope)
	require.NoError(r.T, err)
	env := map[string]string{
		"RUNNER_NAME": name, "RUNNER_TOKEN": token.Value, "RUNNER_REPO": scope.Repository, "RUNNER_LABELS": name + ",a$$b",
		"RUNNER_EPHEMERAL": "true", "GITHUB_URL": r.hub.WebURL(),
	}
	for pair := range slices.Chunk(overrides, 2) {
		env[pair[0]] = pair[1]
	}
	var variables string
	for key, value := range env {
		variables += fmt.Sprintf("{name: %s, value: %q},", key, value)
	}
	r.Apply(fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: %s, labels: {actions-runner: ""}, annotations: {%s}}
spec:
  restartPolicy: Never
  containers: [{name: runner, image: runner, env: [%s]}, {name: docker, image: docker}]
`, name, annotations, variables))
}

func (r *rig) awaitRunner(name, what string, holds func(fakegithub.Runner) bool) (found fakegithub.Runner) {
	testenv.Until(r.T, "runner "+name+" to be "+what, func() bool {
		return slices.ContainsFunc(r.hub.Runners(scope), func(runner fakegithub.Runner) bool {
			found = runner
			return runner.Name == name && holds(runner)
		})
	})
	return found
}

func online(r fakegithub.Runner) bool  { return r.Online }
func offline(r fakegithub.Runner) bool { return !r.Online }

// runJob gives the named runner a job of one minute.
func (r *rig) runJob(name string) {
	job, err := r.hub.Queue(fakegithub.Job{Repository: scope.Repository, Labels: []string{"self-hosted", name}, Duration: time.Minute})
	require.NoError(r.T, err)
	r.awaitRunner(name, "busy", func(runner fakegithub.Runner) bool { return runner.Job == job.ID })
}

func (r *rig) state(pod, container string) corev1.ContainerState {
	var typed corev1.Pod
	require.NoError(r.T, runtime.DefaultUnstructuredConverter.FromUnstructured(r.Await("Pod", pod).Object, &typed))
	for _, status := range typed.Status.ContainerStatuses {
		if status.Name == container {
			return status.State
		}
	}
	return corev1.ContainerState{}
}

func (r *rig) exitCode(pod string) int32 {
	testenv.Until(r.T, "the runner of "+pod+" to exit", func() bool { return r.state(pod, "runner").Terminated != nil })
	return r.state(pod, "runner").Terminated.ExitCode
}

// settle returns once the simulator has seen all that has happened to pods so far.
func (r *rig) settle() {
	r.addPod("marker", "")
	r.awaitRunner("marker", "online", online)
	r.runJob("marker")
}

func (r *rig) names() (names []string) {
	for _, runner := range r.hub.Runners(scope) {
		names = append(names, runner.Name)
	}
	return names
}

func TestAnEphemeralRunnerExitsAfterItsJobAndAnotherGoesOn(t *testing.T) {
	r := newRig(t)
	r.addPod("once", "")
	r.addPod("lasting", "", "RUNNER_EPHEMERAL", "false")
	assert.Equal(t, []string{"once", "a$b"}, r.awaitRunner("once", "online", online).Labels)
	r.runJob("once")
	r.runJob("lasting")
	r.clock.Step(time.Minute)

	assert.Zero(t, r.exitCode("once"))
	assert.NotNil(t, r.state("once", "docker").Running)
	r.runJob("lasting")
	assert.Equal(t, []string{"lasting"}, r.names())
	assert.Empty(t, r.hub.LostJobs())
}

func TestOnlyAPodThatGoesDuringAJobLosesIt(t *testing.T) {
	r := newRig(t)
	for _, name := range []string{"idle", "deleted", "crashed"} {
		r.addPod(name, "")
		r.awaitRunner(name, "online", online)
	}
	r.runJob("deleted")
	r.runJob("crashed")
	r.Delete("Pod", "idle")
	r.awaitRunner("idle", "offline", offline)
	assert.Empty(t, r.hub.LostJobs())

	r.Hold("Pod", "deleted")
	r.Delete("Pod", "deleted")
	r.Patch("Pod", "crashed", `{"metadata": {"annotations": {"crdlink.dev/simulate-exit-code": "137"}}}`)
	assert.True(t, r.awaitRunner("deleted", "offline", offline).Busy())
	r.awaitRunner("crashed", "offline", offline)
	assert.Len(t, r.hub.LostJobs(), 2)
}

func TestARunnerThatCannotRegisterFails(t *testing.T) {
	r := newRig(t)
	r.addPod("token", "", "RUNNER_TOKEN", "made-up")
	r.addPod("scope", "", "RUNNER_REPO", "acme/web")
	r.addPod("nameless", "", "RUNNER_NAME", "")
	for _, name := range []string{"token", "scope", "nameless"} {
		assert.EqualValues(t, 1, r.exitCode(name), name)
	}
	assert.Empty(t, r.hub.Hosts())
}

func TestOtherPodsAreLeftAlone(t *testing.T) {
	r := newRig(t)
	other, err := fakegithub.Start(fakegithub.Options{Token: "test"})
	require.NoError(t, err)
	defer other.Close()
	r.addPod("elsewhere", "", "GITHUB_URL", other.WebURL())
	r.addPod("starting", "crdlink.dev/simulate-start-delay: 1h")
	r.addPod("real", "crdlink.dev/manual-status: 'true'")
	r.Patch("Pod", "real", `{"status": {"phase": "Running", "containerStatuses": [
		{"name": "runner", "ready": true, "containerID": "containerd://1", "state": {"running": {}}}]}}`, "status")
	for _, name := range []string{"elsewhere", "starting", "real"} {
		testenv.Until(t, name+" to run", func() bool { return r.state(name, "runner").Running != nil })
	}
	r.settle()
	assert.Equal(t, []string{"marker"}, r.names())
	assert.Empty(t, r.Get("Pod", "elsewhere").GetAnnotations())
}

func TestARestartNeitherRegistersAgainNorMissesAPodThatWent(t *testing.T) {
	r := newRig(t)
	runners := map[string]fakegithub.Runner{}
	for _, name := range []string{"kept", "removed", "went"} {
		r.addPod(name, "")
		runners[name] = r.awaitRunner(name, "online", online)
	}
	r.runJob("kept")
	r.runJob("went")
	require.NoError(t, r.client.RemoveRunner(t.Context(), scope, runners["removed"].ID))
	r.stop()
	r.Delete("Pod", "went")
	r.AwaitGone("Pod", "went")

	r.start()
	r.settle()
	assert.Equal(t, []string{"kept", "went", "marker"}, r.names())
	assert.Equal(t, runners["kept"].ID, r.awaitRunner("kept", "online", online).ID)
	require.Len(t, r.hub.LostJobs(), 1)
	assert.Equal(t, "went", r.hub.LostJobs()[0].Runner)
	r.clock.Step(time.Minute)
	assert.Zero(t, r.exitCode("kept"))
}
