package main

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/runners/github"
	"github.com/crdlink/crdlink/internal/testenv"
)

func TestRunnersRefusalsNameTheSettingAndNoSecret(t *testing.T) {
	// No cluster is given, so the program ends before it could make a request.
	for want, args := range map[string][]string{
		"--sync-period: 0s":                  {"--sync-period=0"},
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
}
