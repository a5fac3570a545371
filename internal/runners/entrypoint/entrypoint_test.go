package entrypoint

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/testenv"
)

const token = "AABBCCSECRET"

// scripted is a runner whose programs are shell scripts. Each appends its name to the file "calls".
type scripted struct {
	*testing.T
	Settings
	output string
}

func newScripted(t *testing.T, env map[string]string, listener string) *scripted {
	dir := t.TempDir()
	all := map[string]string{
		"RUNNER_NAME": "r1", "RUNNER_TOKEN": token, "RUNNER_REPO": "octo/app",
		"RUNNER_ASSETS_DIR": filepath.Join(dir, "assets"), "RUNNER_HOME": filepath.Join(dir, "my home"),
	}
	maps.Copy(all, env)
	for name, value := range all {
		t.Setenv(name, value)
	}
	t.Setenv("PATH", all["RUNNER_ASSETS_DIR"]+string(filepath.ListSeparator)+os.Getenv("PATH"))
	settings, err := ReadSettings(os.Getenv)
	require.NoError(t, err)
	settings.retryPause, settings.relaunchPause = time.Millisecond, time.Millisecond
	s := &scripted{T: t, Settings: settings, output: filepath.Join(dir, "output")}
	s.script("config.sh", `printf '%s\n' "$@" > arguments; touch .runner`)
	s.script("bin/Runner.Listener", listener)
	return s
}

func (s *scripted) script(name, body string) {
	path := filepath.Join(s.assets, name)
	require.NoError(s, os.MkdirAll(filepath.Dir(path), 0o755))
	head := "#!/bin/sh\necho " + filepath.Base(name) + " >> calls\nn=$(grep -c " + filepath.Base(name) + " calls)\n"
	require.NoError(s, os.WriteFile(path, []byte(head+body+"\n"), 0o755))
}

func (s *scripted) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(s.home, name))
	return string(text)
}

func (s *scripted) calls(name string) int { return strings.Count(s.read("calls"), name) }

func (s *scripted) printed() string { return s.read("../output") }

func (s *scripted) awaitPrinted(text string) {
	testenv.Until(s, "the output has "+text, func() bool { return strings.Contains(s.printed(), text) })
}

// start returns a function that sends the stop signal, and the result to come.
func (s *scripted) start() (stop func(), result <-chan error) {
	out, err := os.OpenFile(s.output, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	require.NoError(s, err)
	ctx, stop := context.WithCancel(s.Context())
	done := make(chan error, 1)
	go func() {
		defer out.Close()
		done <- Run(ctx, s.Settings, out)
	}()
	return stop, done
}

func (s *scripted) run() error {
	_, result := s.start()
	return <-result
}

func TestSettingsNameWhatIsWrong(t *testing.T) {
	for want, env := range map[string]map[string]string{
		"RUNNER_NAME is not set":                    {"RUNNER_NAME": ""},
		"RUNNER_TOKEN is not set":                   {"RUNNER_TOKEN": ""},
		"exactly one of RUNNER_REPO":                {"RUNNER_ORG": ""},
		"RUNNER_ORG and RUNNER_ENTERPRISE":          {"RUNNER_ENTERPRISE": "e"},
		`WAIT_FOR_DOCKER_SECONDS: "2m" is not`:      {"WAIT_FOR_DOCKER_SECONDS": "2m"},
		`RUNNER_EPHEMERAL: "maybe" is neither true`: {"RUNNER_EPHEMERAL": "maybe"},
	} {
		all := map[string]string{"RUNNER_NAME": "r", "RUNNER_TOKEN": token, "RUNNER_ORG": "octo"}
		maps.Copy(all, env)
		_, err := ReadSettings(func(name string) string { return all[name] })
		assert.ErrorContains(t, err, want)
	}
}

func TestRegistration(t *testing.T) {
	for name, c := range map[string]struct {
		env  map[string]string
		want string
	}{
		"a repository has no group": {
			map[string]string{"RUNNER_GROUP": "g", "RUNNER_LABELS": "gpu,$(touch x) y", "RUNNER_WORKDIR": "/w"},
			"https://github.com/octo/app|--token|" + token + "|--labels|gpu,$(touch x) y|--work|/w|--ephemeral",
		},
		"an organization": {
			map[string]string{"RUNNER_REPO": "", "RUNNER_ORG": "octo", "RUNNER_GROUP": "g", "RUNNER_EPHEMERAL": "false", "DISABLE_RUNNER_UPDATE": "true"},
			"https://github.com/octo|--token|" + token + "|--runnergroup|g|--disableupdate",
		},
		"an enterprise on its own server": {
			map[string]string{"RUNNER_REPO": "", "RUNNER_ENTERPRISE": "big", "GITHUB_URL": "https://git.example.com/"},
			"https://git.example.com/enterprises/big|--token|" + token + "|--ephemeral",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScripted(t, c.env, "env > environment")
			require.NoError(t, s.run())
			assert.Equal(t, "--unattended|--replace|--name|r1|--url|"+c.want+"|", strings.ReplaceAll(s.read("arguments"), "\n", "|"))
			assert.Contains(t, s.read("environment"), "RUNNER_NAME=r1")
			assert.NotContains(t, s.read("environment"), token)
			assert.NoFileExists(t, filepath.Join(s.home, ".runner"))
		})
	}
}

func TestRegistrationIsTriedTenTimesAndKeepsTheTokenOutOfTheLog(t *testing.T) {
	s := newScripted(t, nil, "")
	s.script("config.sh", `echo "cannot use $*"; [ "$n" = 13 ]`)
	err := s.run()
	require.ErrorContains(t, err, "failed 10 times")
	assert.Zero(t, s.calls("Listener"))
	assert.Contains(t, s.printed(), "--token ***")
	assert.NotContains(t, s.printed()+err.Error(), token)

	require.NoError(t, s.run())
	assert.Equal(t, 13, s.calls("config.sh"))
}

func TestDockerIsAwaited(t *testing.T) {
	s := newScripted(t, map[string]string{"DOCKER_ENABLED": "true"}, "")
	s.script("docker", `[ "$n" = 3 ]`)
	require.NoError(t, s.run())
	assert.Equal(t, "config.sh\ndocker\ndocker\ndocker\nRunner.Listener\n", s.read("calls"))

	s.dockerWait, s.retryPause = time.Second, 300*time.Millisecond
	assert.ErrorContains(t, s.run(), "no answer from Docker")
	assert.Equal(t, 1, s.calls("Listener"))
}

func TestTheListenersExitDecides(t *testing.T) {
	for name, c := range map[string]struct {
		listener     string
		healthyAfter time.Duration
		launches     int
		err          string
	}{
		"0 stops":                     {"exit 0", time.Hour, 1, ""},
		"1 is fatal":                  {"exit 1", time.Hour, 1, "fatal error"},
		"5 is a session conflict":     {"exit 5", time.Hour, 1, "session conflict"},
		"2 and 3 relaunch":            {`[ "$n" = 3 ] || exit $((n + 1))`, time.Hour, 3, ""},
		"a crash relaunches":          {`[ "$n" = 2 ] || kill -9 $$`, time.Hour, 2, ""},
		"failures are limited":        {"exit 2", time.Hour, 10, "10 times in a row, last with exit status 2"},
		"a healthy run clears them":   {`[ "$n" = 15 ] || exit 2`, 0, 15, ""},
		"a leftover does not hold it": {"(while [ -e .runner ]; do sleep 0.1; done) &", time.Hour, 1, ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScripted(t, nil, c.listener)
			s.healthyAfter = c.healthyAfter
			if err := s.run(); c.err == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, c.err)
			}
			assert.Equal(t, c.launches, s.calls("Listener"))
		})
	}
}

const idleLoop = "echo Listening; while :; do sleep 0.02; done"

func TestAStopIsForwardedAndNeverRelaunches(t *testing.T) {
	s := newScripted(t, nil, "trap 'echo interrupted; exit 2' INT; "+idleLoop)
	stop, result := s.start()
	s.awaitPrinted("Listening")
	stop()
	require.NoError(t, <-result)
	assert.Contains(t, s.printed(), "interrupted")
	assert.Equal(t, 1, s.calls("Listener"))
}

func TestAListenerThatIgnoresTheStopIsKilled(t *testing.T) {
	s := newScripted(t, nil, "trap '' INT; echo '2026-01-01 00:00:00Z: Running job: endless'; "+idleLoop)
	s.jobGrace = 10 * time.Millisecond
	s.killAfter = 10 * time.Millisecond
	stop, result := s.start()
	s.awaitPrinted("Listening")
	stop()
	assert.ErrorContains(t, <-result, "was killed")
}

func TestARunningJobDelaysTheStop(t *testing.T) {
	s := newScripted(t, map[string]string{"RUNNER_GRACEFUL_STOP_TIMEOUT": "600"}, `trap 'echo interrupted; exit 0' INT
		echo '2026-01-01 00:00:00Z: Running job: build'
		until [ -e finish ]; do sleep 0.02; done
		echo '2026-01-01 00:00:09Z: Job build completed with result: Succeeded'
		`+idleLoop)
	stop, result := s.start()
	s.awaitPrinted("Running job")
	stop()
	s.awaitPrinted("asked to stop")
	require.NoError(t, os.WriteFile(filepath.Join(s.home, "finish"), nil, 0o600))
	require.NoError(t, <-result)
	assert.Regexp(t, `(?s)Succeeded.*interrupted`, s.printed())
}

func TestAStopDuringTheStartupDelayRegistersNothing(t *testing.T) {
	s := newScripted(t, map[string]string{"STARTUP_DELAY_IN_SECONDS": "600"}, "")
	stop, result := s.start()
	stop()
	require.NoError(t, <-result)
	assert.Empty(t, s.read("calls"))
}
