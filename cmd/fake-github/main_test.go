package main

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/utils/clock"

	"github.com/crdlink/crdlink/internal/runners/fakegithub"
	"github.com/crdlink/crdlink/internal/runners/github"
	"github.com/crdlink/crdlink/internal/sandbox"
	"github.com/crdlink/crdlink/internal/testenv"
)

// run starts the program with a token, a kubeconfig that does not exist, and env over those.
func run(t *testing.T, env []string, args ...string) *testenv.Process {
	command := exec.Command(testenv.Binary(t, "fake-github"), args...)
	command.Env = append([]string{"GITHUB_TOKEN=hush", "KUBECONFIG=" + filepath.Join(t.TempDir(), "none")}, env...)
	return testenv.Start(t, command)
}

func addressOf(server *testenv.Process) string {
	server.AwaitOutput("a fake GitHub is at")
	return regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(server.Output())
}

func TestAJobRunsInASandboxAcrossAKill(t *testing.T) {
	t.Parallel()
	world := testenv.NewWorld(t, testenv.Sandbox(t, sandbox.Options{}))
	state := filepath.Join(t.TempDir(), "state.json")
	serve := func(address string) *testenv.Process {
		return run(t, []string{"KUBECONFIG=" + world.Cluster.Kubeconfig},
			"serve", "--address", address, "--state", state, "--context", sandbox.ContextName, "--simulate-runners")
	}
	server := serve("127.0.0.1:0")
	address := addressOf(server)
	client, err := github.NewPool("http://"+address+"/api/v3/", clock.RealClock{}).Client(github.Credentials{Token: "hush"})
	require.NoError(t, err)
	token, err := client.RegistrationToken(t.Context(), github.Scope{Organization: "acme"})
	require.NoError(t, err)
	world.Apply(fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: one, labels: {actions-runner: ""}}
spec:
  restartPolicy: Never
  containers:
    - name: runner
      image: runner
      env:
        - {name: RUNNER_NAME, value: one}
        - {name: RUNNER_ORG, value: acme}
        - {name: RUNNER_LABELS, value: gpu}
        - {name: RUNNER_EPHEMERAL, value: "false"}
        - {name: RUNNER_TOKEN, value: %s}
        - {name: GITHUB_URL, value: "http://%s"}
`, token.Value, address))
	server.AwaitOutput("runner one registered in organization acme [gpu]")
	run(t, nil, "queue", "--address", address, "--repository", "acme/app", "--labels", "self-hosted, gpu", "--count", "2", "--duration", "10ms").Succeeds()
	server.AwaitOutput("job 3 queued in acme/app [self-hosted, gpu]")
	server.AwaitOutput("job 3 finished on one: success")
	run(t, nil, "queue", "--address", address, "--repository", "acme/app", "--duration", "1h").Succeeds()
	server.AwaitOutput("job 4 started on one")
	assert.Regexp(t, `one +organization acme +true +true +gpu\nJobs: 0 queued, 1 running, 2 finished, 0 lost`,
		run(t, nil, "status", "--address", address).Succeeds().Output())
	assert.NotRegexp(t, "hush|"+token.Value, server.Output())

	server.Kill()
	assert.Contains(t, run(t, nil, "status", "--address", address).Fails().Output(), "is `fake-github serve` running?")
	server = serve(address)
	server.AwaitOutput("simulating")
	world.Delete("Pod", "one")
	server.AwaitOutput("job 4 LOST")
	var status fakegithub.Status
	require.NoError(t, json.Unmarshal([]byte(run(t, nil, "status", "--address", address, "-o", "json").Succeeds().Output()), &status))
	assert.Equal(t, 1, status.LostJobs)
	server.Stop()
	server.Succeeds()
}

func TestMistakesAreNamed(t *testing.T) {
	t.Parallel()
	address := addressOf(run(t, nil, "serve", "--address", "127.0.0.1:0"))
	for _, c := range []struct{ args, env, want string }{
		{args: "serve", want: "--address is required"},
		{args: "serve --address nonsense", want: "not a loopback address"},
		{args: "status --address nonsense", want: "not a loopback address"},
		{args: "serve --address ADDRESS", want: "choose another"},
		{args: "serve --address ADDRESS", env: "GITHUB_TOKEN=", want: "GITHUB_TOKEN is not set"},
		{args: "serve --address ADDRESS --simulate-runners", want: "go together"},
		{args: "serve --address ADDRESS --simulate-runners --context missing", want: "reading the kubeconfig"},
		{args: "serve --address ADDRESS --webhook-url http://ADDRESS", want: "GITHUB_WEBHOOK_SECRET_TOKEN"},
		{args: "status --address ADDRESS", env: "GITHUB_TOKEN=other", want: "Bad credentials"},
		{args: "status --address ADDRESS -o yaml", want: "neither text nor json"},
		{args: "queue --address ADDRESS", want: "--repository is required"},
		{args: "queue --address ADDRESS --repository app", want: `"app" is not OWNER/NAME`},
		{args: "queue --address ADDRESS --repository a/b --labels ,", want: "--labels is empty"},
		{args: "queue --address ADDRESS --repository a/b --count 0", want: "--count"},
		{args: "queue --address ADDRESS --repository a/b --count 10001", want: "room for 10000"},
		{args: "queue --address ADDRESS --repository a/b --duration 0s", want: "--duration"},
		{args: "queue --address ADDRESS --repository a/b --duration 5", want: "see `fake-github queue --help`"},
	} {
		output := run(t, strings.Fields(c.env), strings.Fields(strings.ReplaceAll(c.args, "ADDRESS", address))...).Fails().Output()
		assert.Contains(t, output, c.want, c.args)
	}
}
