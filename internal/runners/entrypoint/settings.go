// Package entrypoint registers a GitHub Actions runner and supervises its listener process.
package entrypoint

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

const tokenVariable = "RUNNER_TOKEN"

// Settings is what a runner's pod tells it through the environment.
type Settings struct {
	name, token, url       string
	labels, group, workDir string
	ephemeral, updates     bool
	// assets is the runner as the image has it, and home is where it runs.
	assets, home string

	startupDelay time.Duration
	awaitDocker  bool
	dockerWait   time.Duration
	// jobGrace is how long a running job may delay a stop.
	jobGrace time.Duration

	retryPause, relaunchPause, killAfter, healthyAfter time.Duration
}

// ReadSettings names every variable that is missing or malformed.
func ReadSettings(getenv func(string) string) (Settings, error) {
	var problems []error
	required := func(name string) string {
		if getenv(name) == "" {
			problems = append(problems, fmt.Errorf("%s is not set; the runner controller sets it in the pods that it creates", name))
		}
		return getenv(name)
	}
	seconds := func(name, fallback string) time.Duration {
		n, err := strconv.ParseUint(cmp.Or(getenv(name), fallback), 10, 31)
		if err != nil {
			problems = append(problems, fmt.Errorf("%s: %q is not a whole number of seconds", name, getenv(name)))
		}
		return time.Duration(n) * time.Second
	}
	isOn := func(name, fallback string) bool {
		on, err := strconv.ParseBool(cmp.Or(getenv(name), fallback))
		if err != nil {
			problems = append(problems, fmt.Errorf("%s: %q is neither true nor false", name, getenv(name)))
		}
		return on
	}
	s := Settings{
		name:         required("RUNNER_NAME"),
		token:        required(tokenVariable),
		labels:       getenv("RUNNER_LABELS"),
		workDir:      getenv("RUNNER_WORKDIR"),
		ephemeral:    isOn("RUNNER_EPHEMERAL", "true"),
		updates:      !isOn("DISABLE_RUNNER_UPDATE", "false"),
		assets:       cmp.Or(getenv("RUNNER_ASSETS_DIR"), "/runnertmp"),
		home:         cmp.Or(getenv("RUNNER_HOME"), "/runner"),
		startupDelay: seconds("STARTUP_DELAY_IN_SECONDS", "0"),
		awaitDocker:  isOn("DOCKER_ENABLED", "false") && !isOn("DISABLE_WAIT_FOR_DOCKER", "false"),
		dockerWait:   seconds("WAIT_FOR_DOCKER_SECONDS", "120"),
		jobGrace:     seconds("RUNNER_GRACEFUL_STOP_TIMEOUT", "15"),

		retryPause: time.Second, relaunchPause: 5 * time.Second, killAfter: 30 * time.Second, healthyAfter: time.Minute,
	}
	path, err := scopePath(getenv("RUNNER_REPO"), getenv("RUNNER_ORG"), getenv("RUNNER_ENTERPRISE"))
	s.url = strings.TrimRight(cmp.Or(getenv("GITHUB_URL"), "https://github.com"), "/") + "/" + path
	if getenv("RUNNER_REPO") == "" {
		s.group = getenv("RUNNER_GROUP")
	}
	return s, errors.Join(append(problems, err)...)
}

func scopePath(repository, organization, enterprise string) (string, error) {
	switch {
	case repository != "" && organization+enterprise == "":
		return repository, nil
	case organization != "" && repository+enterprise == "":
		return organization, nil
	case enterprise != "" && repository+organization == "":
		return "enterprises/" + enterprise, nil
	}
	return "", errors.New("set exactly one of RUNNER_REPO, RUNNER_ORG and RUNNER_ENTERPRISE")
}

func (s Settings) configArguments() []string {
	args := []string{"--unattended", "--replace", "--name", s.name, "--url", s.url, "--token", s.token}
	for _, option := range [][]string{{"--labels", s.labels}, {"--runnergroup", s.group}, {"--work", s.workDir}} {
		if option[1] != "" {
			args = append(args, option...)
		}
	}
	if s.ephemeral {
		args = append(args, "--ephemeral")
	}
	if !s.updates {
		args = append(args, "--disableupdate")
	}
	return args
}
