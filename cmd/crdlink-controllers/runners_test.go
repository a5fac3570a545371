package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/runners/fakegithub"
	"github.com/crdlink/crdlink/internal/runners/github"
	"github.com/crdlink/crdlink/internal/sandbox"
	"github.com/crdlink/crdlink/internal/testenv"
)

func TestRunnersRefusalsNameTheSettingAndNoSecret(t *testing.T) {
	// No cluster is given, so the program ends before it could make a request.
	for want, args := range map[string][]string{
		"--sync-period: 0s":                  {"--sync-period=0"},
		"actions.github.com are not served":  {"--auto-scaling-runner-set-only"},
		"--docker-gid":                       {"--docker-gid=docker"},
		"--log-level":                        {"--log-level=loud"},
		"--log-format":                       {"--log-format=xml"},
		"cannot be empty":                    {"--runner-image="},
		"needs GITHUB_WEBHOOK_SECRET_TOKEN":  {"--github-webhook-address=127.0.0.1:0"},
		"an App needs all of":                {"--github-app-id=1"},
		"is neither PEM nor a file that can": {"--github-app-private-key=hush"},
	} {
		output := launch(t, append(args, "--controllers=runners", "--github-url=http://127.0.0.1:1/")...).Fails().Output()
		assert.Contains(t, output, want)
		assert.NotContains(t, output, "hush")
	}
}

func TestHelpShowsNoSecret(t *testing.T) {
	cmd := exec.Command(testenv.Binary(t, "crdlink-controllers"), "--help")
	cmd.Env = []string{"GITHUB_TOKEN=hush", "GITHUB_APP_PRIVATE_KEY=hush", "GITHUB_WEBHOOK_SECRET_TOKEN=hush"}
	output := testenv.Start(t, cmd).Succeeds().Output()
	assert.Contains(t, output, "--github-token")
	assert.NotContains(t, output, "hush")
}

func TestRunnersCredentialsComeFromFlagsThenVariables(t *testing.T) {
	const key = "-----BEGIN a stand-in for a key"
	credentials := func(r runnersController) github.Credentials {
		found, err := r.credentials()
		require.NoError(t, err)
		return found
	}
	t.Setenv("GITHUB_TOKEN", "")
	t.Setenv("GITHUB_APP_ID", "1")
	t.Setenv("GITHUB_APP_INSTALLATION_ID", "2")
	t.Setenv("GITHUB_APP_PRIVATE_KEY", writeFile(t, key))
	assert.Equal(t, github.Credentials{AppID: 1, InstallationID: 2, PrivateKey: []byte(key)}, credentials(runnersController{}))
	assert.Equal(t, github.Credentials{AppID: 3, InstallationID: 2, PrivateKey: []byte(key + "!")}, credentials(runnersController{appID: "3", privateKey: key + "!"}))
	t.Setenv("GITHUB_TOKEN", "variable\n")
	assert.Equal(t, github.Credentials{Token: "variable"}, credentials(runnersController{}))
	assert.Equal(t, github.Credentials{Token: "flag"}, credentials(runnersController{token: "flag"}))
	t.Setenv("GITHUB_BASICAUTH_PASSWORD", "hush")
	assert.Equal(t, github.Credentials{Token: "variable"}, credentials(runnersController{}))
	assert.Equal(t, github.Credentials{Username: "me", Password: "hush"}, credentials(runnersController{username: "me"}))
}

func TestGitHubURLInTheEnvironmentIsTheAPIsBaseAndTheLastResort(t *testing.T) {
	for variables, want := range map[[2]string]string{
		{"http://proxy.test", ""}:                 "http://proxy.test/",
		{"http://proxy.test", "https://git.test"}: "https://git.test/api/v3/",
		{"https://github.com/", ""}:               "https://api.github.com/",
	} {
		t.Setenv("GITHUB_URL", variables[0])
		t.Setenv("GITHUB_ENTERPRISE_URL", variables[1])
		api, _, err := (&runnersController{}).bases()
		require.NoError(t, err)
		assert.Equal(t, want, api)
	}
}

// The CRD of RunnerSets is missing at first, as after an upgrade of the program alone.
func TestTheChartsArgumentsWorkAndRunnerSetsMayComeLate(t *testing.T) {
	t.Parallel()
	w := testenv.NewWorld(t, testenv.Sandbox(t, sandbox.Options{Bare: true}))
	applyCRD := func(plural string) {
		text, err := os.ReadFile(filepath.Join(testenv.Root(), "config/crd/actions.summerwind.dev_"+plural+".yaml"))
		require.NoError(t, err)
		w.Apply(string(text))
	}
	for _, plural := range []string{"runners", "runnerreplicasets", "runnerdeployments", "horizontalrunnerautoscalers"} {
		applyCRD(plural)
	}
	hub, err := fakegithub.Start(fakegithub.Options{Token: "hush"})
	require.NoError(t, err)
	t.Cleanup(hub.Close)
	program := launch(t, "--controllers=runners", "--kubeconfig="+w.Kubeconfig, "--github-url="+hub.APIURL(), "--github-basicauth-username=me", "--github-basicauth-password=hush",
		"--metrics-addr=0", "--enable-leader-election", "--port=9443", "--sync-period=1m", "--default-scale-down-delay=10m", "--docker-image=docker:dind",
		"--runner-image=runner", "--log-format=json", "--log-level=-1", "--runner-status-update-hook", "--webhook-addr=0", "--k8s-client-rate-limiter-qps=20")
	program.AwaitOutput(`"msg":"Warning: --port does nothing`)
	pool := "{apiVersion: actions.summerwind.dev/v1alpha1, metadata: {name: pool}, kind: %s, spec: {replicas: 0, %s}}"
	w.Apply(fmt.Sprintf(pool, "RunnerDeployment", "template: {spec: {repository: acme/app}}"))
	w.Await("actions.summerwind.dev/v1alpha1/RunnerDeployment", "pool", testenv.HasCondition("Ready", "True"))
	assert.NotNil(t, w.Get("coordination.k8s.io/v1/Lease", "actions-runner-controller"))

	applyCRD("runnersets")
	w.Apply(fmt.Sprintf(pool, "RunnerSet", "repository: acme/app, template: {}"))
	w.Await("actions.summerwind.dev/v1alpha1/RunnerSet", "pool", testenv.HasCondition("Ready", "True"))
	assert.NotContains(t, program.Output(), "hush")
}
