// Package lifecycle works out the status that a kubelet would give a pod next. It keeps no state: all that it needs
// is in the pod.
package lifecycle

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
)

// step is one look at a pod.
type step struct {
	pod               map[string]any
	now               time.Time
	stamp             string
	pending, finishes bool
	// wake is the first instant at which time alone changes the outcome.
	wake time.Time
}

// Next returns a strategic merge patch for the status of a pod, without its addresses. If nothing is to be written now
// the patch is nil, and wake is when to ask again, or zero if only a change to the pod can matter.
func Next(pod map[string]any, now time.Time) (patch map[string]any, wake time.Time) {
	status := objects.Map(pod, "status")
	phase := objects.String(status, "phase")
	if phase != "Pending" && phase != "Running" && !stale(pod) || objects.String(pod, "metadata", "annotations", manualStatus) == "true" {
		return nil, time.Time{}
	}
	s := &step{pod: pod, now: now, stamp: now.UTC().Format(time.RFC3339), pending: phase == "Pending", finishes: ownedByJob(pod) || isHelmHook(pod)}
	asked := readRequest(pod)
	inits := s.containers("initContainers", "initContainerStatuses", asked)
	mains := s.containers("containers", "containerStatuses", asked)
	all := slices.Concat(inits, mains)

	patch = map[string]any{}
	next, code := phase, terminatedCode
	switch {
	case phase != "Pending" && phase != "Running":
	case objects.Field(pod, "metadata", "deletionTimestamp") != nil:
		next = "Failed"
	case s.pastDeadline():
		next, patch["reason"], patch["message"] = "Failed", "DeadlineExceeded", "the pod ran for longer than its activeDeadlineSeconds"
	default:
		next = s.advance(inits, mains)
		code = 0
	}
	if next == "Failed" || next == "Succeeded" {
		for _, c := range all {
			c.stop(code)
		}
	}

	if next != phase {
		patch["phase"] = next
	}
	putStatuses(patch, "initContainerStatuses", inits)
	putStatuses(patch, "containerStatuses", mains)
	conditions := s.conditions(next, inits, all, len(patch) > 0)
	if len(patch) == 0 && !stale(pod) && !slices.ContainsFunc(conditions, s.flips) {
		return nil, s.wake
	}
	patch["conditions"] = s.render(conditions)
	if generation := objects.Field(pod, "metadata", "generation"); generation != nil {
		patch["observedGeneration"] = generation
	}
	if status["startTime"] == nil {
		patch["startTime"] = s.stamp
	}
	return patch, time.Time{}
}

// stale is false without an observedGeneration, because an older API server would drop every one that is written.
func stale(pod map[string]any) bool {
	observed := integer(objects.Field(pod, "status", "observedGeneration"))
	return observed > 0 && observed < integer(objects.Field(pod, "metadata", "generation"))
}

func ownedByJob(pod map[string]any) bool {
	return objects.String(objects.Find(objects.List(pod, "metadata", "ownerReferences"), "kind", "Job"), "apiVersion") == "batch/v1"
}

// isHelmHook holds for a pod that Helm, or a row, waits to see finish.
func isHelmHook(pod map[string]any) bool {
	return objects.String(pod, "metadata", "annotations", "helm.sh/hook") != "" && objects.String(pod, "spec", "restartPolicy") != "Always"
}

func (s *step) containers(specList, statusList string, asked request) []*container {
	specs := objects.List(s.pod, "spec", specList)
	statuses := objects.List(s.pod, "status", statusList)
	init := specList == "initContainers"
	list := make([]*container, len(specs))
	for i, spec := range specs {
		name := objects.String(spec, "name")
		policy := objects.String(spec, "restartPolicy")
		list[i] = &container{
			step: s, script: asked.scriptFor(name, init), name: name, image: objects.String(spec, "image"),
			restartPolicy: cmp.Or(policy, objects.String(s.pod, "spec", "restartPolicy"), "Always"),
			status:        objects.Find(statuses, "name", name),
		}
		if init && policy == "Always" {
			list[i].role = sidecar
		} else if init {
			list[i].role = initializer
		}
	}
	return list
}

// advance moves the containers on in order, and returns the pod's phase.
func (s *step) advance(inits, mains []*container) string {
	var blocker *container
	for _, c := range slices.Concat(inits, mains) {
		switch {
		case c.role == initializer && !s.pending:
		case blocker == nil || c.running() || c.lastExit() != nil:
			c.advance()
		case !c.ended():
			c.wait("PodInitializing", "")
		}
		if blocker == nil && s.pending && c.role != regular && !c.initialized() {
			blocker = c
		}
	}
	switch {
	case blocker != nil && blocker.ended():
		return "Failed"
	case blocker != nil:
		return "Pending"
	case every(mains, func(c *container) bool { return c.succeeded() && !c.restartsAfter(0) }):
		return "Succeeded"
	case every(mains, func(c *container) bool {
		return c.ended() && !c.restartsAfter(integer(c.state("terminated")["exitCode"]))
	}):
		return "Failed"
	case s.pending && !every(mains, func(c *container) bool { return c.running() || c.ended() || c.lastExit() != nil }):
		return "Pending"
	}
	return "Running"
}

func every(containers []*container, holds func(*container) bool) bool {
	return !slices.ContainsFunc(containers, func(c *container) bool { return !holds(c) })
}

func (s *step) pastDeadline() bool {
	seconds := integer(objects.Field(s.pod, "spec", "activeDeadlineSeconds"))
	start := objects.Field(s.pod, "status", "startTime")
	return seconds > 0 && start != nil && s.elapsed(start, time.Duration(seconds)*time.Second)
}

// elapsed reports whether a span has passed since a timestamp, and otherwise notes when it will have.
func (s *step) elapsed(timestamp any, span time.Duration) bool {
	text, _ := timestamp.(string)
	since, err := time.Parse(time.RFC3339, text)
	// Timestamps lose their fraction of a second, and a wait must not come out short.
	due := since.Add(span + time.Second)
	if err != nil || !s.now.Before(due) {
		return true
	}
	if s.wake.IsZero() || due.Before(s.wake) {
		s.wake = due
	}
	return false
}

// putStatuses writes the whole list or none of it, because a patch replaces it.
func putStatuses(patch map[string]any, key string, containers []*container) {
	if every(containers, func(c *container) bool { return !c.changed }) {
		return
	}
	var statuses []any
	for _, c := range containers {
		if c.status != nil {
			statuses = append(statuses, maps.Clone(c.status))
		}
	}
	patch[key] = statuses
}
