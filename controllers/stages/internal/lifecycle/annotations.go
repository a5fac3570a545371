package lifecycle

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
)

const (
	manualStatus = "crdlink.dev/manual-status"

	// Every key with this prefix must be known, so that a misspelt one is reported.
	simulatePrefix = "crdlink.dev/simulate"
	startDelayKey  = simulatePrefix + "-start-delay"
	crashLoopKey   = simulatePrefix + "-crash-loop"
	pullFailureKey = simulatePrefix + "-image-pull-failure"
	exitCodeKey    = simulatePrefix + "-exit-code"
	containersKey  = simulatePrefix + "-containers"

	maxStartDelay = 24 * time.Hour
)

// script is what a pod's annotations ask of a container. The zero value asks for nothing.
type script struct {
	startDelay       time.Duration
	exits, pullFails bool
	exitCode         int
	// problem says what is wrong with the annotations.
	problem string
}

// request is a script with the containers that follow it.
type request struct {
	script
	// containers is nil for the default: all but init containers and sidecars.
	containers []string
}

func (r request) scriptFor(name string, init bool) script {
	if r.containers == nil && !init || slices.Contains(r.containers, name) {
		return r.script
	}
	return script{}
}

func readRequest(pod map[string]any) request {
	var r request
	var problems []string
	crashes := false
	annotations := objects.Map(pod, "metadata", "annotations")
	for key := range annotations {
		if key != manualStatus && !strings.HasPrefix(key, simulatePrefix) {
			continue
		}
		value := objects.String(annotations, key)
		expect := func(ok bool, wanted string) {
			if !ok {
				problems = append(problems, fmt.Sprintf("annotation %s: %.64q is not %s", key, value, wanted))
			}
		}
		flag := func() bool {
			expect(value == "true" || value == "false", `"true" or "false"`)
			return value == "true"
		}
		var err error
		switch key {
		case manualStatus:
			flag()
		case crashLoopKey:
			crashes = flag()
		case pullFailureKey:
			r.pullFails = flag()
		case startDelayKey:
			r.startDelay, err = time.ParseDuration(value)
			expect(err == nil && r.startDelay >= 0 && r.startDelay <= maxStartDelay, `a duration from 0s to 24h, such as "30s"`)
		case exitCodeKey:
			r.exitCode, err = strconv.Atoi(value)
			r.exits = err == nil
			expect(r.exits && r.exitCode >= 0 && r.exitCode <= 255, "a whole number from 0 to 255")
		case containersKey:
			known := containerNames(pod)
			r.containers = strings.Split(strings.Join(strings.Fields(value), ""), ",")
			expect(!slices.ContainsFunc(r.containers, func(name string) bool { return !slices.Contains(known, name) }),
				"a comma-separated list of this pod's containers ("+strings.Join(known, ", ")+")")
		default:
			problems = append(problems, fmt.Sprintf("annotation %s is unknown: use %s", key,
				strings.Join([]string{startDelayKey, crashLoopKey, pullFailureKey, exitCodeKey, containersKey}, ", ")))
		}
	}
	switch {
	case crashes && !r.exits:
		r.exits, r.exitCode = true, 1
	case crashes && r.exitCode == 0:
		problems = append(problems, fmt.Sprintf("annotation %s: 0 is not a crash: change it or remove %s", exitCodeKey, crashLoopKey))
	}
	if len(problems) > 0 {
		slices.Sort(problems)
		return request{script: script{problem: strings.Join(problems[:min(len(problems), 5)], "; ")}}
	}
	return r
}

func containerNames(pod map[string]any) (names []string) {
	for _, container := range slices.Concat(objects.List(pod, "spec", "initContainers"), objects.List(pod, "spec", "containers")) {
		names = append(names, objects.String(container, "name"))
	}
	return names
}
