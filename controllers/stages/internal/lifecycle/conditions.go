package lifecycle

import (
	"fmt"
	"slices"

	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
)

// condition is one of those that a kubelet owns. It is true when it has no reason.
type condition struct{ kind, reason, message string }

func (c condition) status() string {
	if c.reason == "" {
		return "True"
	}
	return "False"
}

func (s *step) current(kind string) map[string]any {
	return objects.Find(objects.List(s.pod, "status", "conditions"), "type", kind)
}

// conditions derives a pod's conditions. While no container moves, ContainersReady is taken as it stands, since a
// user's Stage may have written it.
func (s *step) conditions(phase string, inits, all []*container, moved bool) []condition {
	initialized := condition{kind: "Initialized"}
	containers := condition{kind: "ContainersReady"}
	if was := s.current(initialized.kind)["status"]; was == "False" || was != "True" && s.pending {
		if names := namesOf(inits, func(c *container) bool { return !c.initialized() }); names != nil {
			initialized.reason = "ContainersNotInitialized"
			initialized.message = fmt.Sprint("containers with incomplete status: ", names)
		}
	}

	standing := s.current(containers.kind)
	switch {
	case phase == "Succeeded":
		containers.reason = "PodCompleted"
	case phase == "Failed":
		containers.reason = "PodFailed"
	case !moved && standing["status"] == "True":
	default:
		names := namesOf(all, func(c *container) bool { return c.role != initializer && !c.ready() })
		if names != nil || !moved {
			containers.reason = "ContainersNotReady"
			containers.message = fmt.Sprint("containers with unready status: ", names)
		}
	}

	ready := condition{"Ready", containers.reason, containers.message}
	if gates := s.closedGates(); ready.reason == "" && gates != nil {
		ready.reason = "ReadinessGatesNotReady"
		ready.message = fmt.Sprint("readiness gates that are not True: ", gates)
	}
	return []condition{{kind: "PodReadyToStartContainers"}, initialized, containers, ready}
}

func namesOf(containers []*container, wanted func(*container) bool) (names []string) {
	for _, c := range containers {
		if wanted(c) {
			names = append(names, c.name)
		}
	}
	return names
}

func (s *step) closedGates() (gates []string) {
	for _, gate := range objects.List(s.pod, "spec", "readinessGates") {
		if kind := objects.String(gate, "conditionType"); s.current(kind)["status"] != "True" {
			gates = append(gates, kind)
		}
	}
	return gates
}

// flips reports whether a condition is worth a write of its own: Ready, when it has turned or names other gates.
func (s *step) flips(c condition) bool {
	if c.kind != "Ready" {
		return false
	}
	current := s.current(c.kind)
	return (current["status"] == "True") != (c.reason == "") || c.reason == "ReadinessGatesNotReady" && current["message"] != c.message
}

func (s *step) render(conditions []condition) []any {
	rendered := slices.Grow([]any(nil), len(conditions))
	for _, c := range conditions {
		current := s.current(c.kind)
		fields := map[string]any{"type": c.kind, "status": c.status()}
		for key, text := range map[string]string{"reason": c.reason, "message": c.message} {
			if text != "" {
				fields[key] = text
			} else if current[key] != nil {
				fields[key] = nil
			}
		}
		if current["status"] != c.status() {
			fields["lastTransitionTime"] = s.stamp
		}
		if generation := objects.Field(s.pod, "metadata", "generation"); generation != nil {
			fields["observedGeneration"] = generation
		}
		rendered = append(rendered, fields)
	}
	return rendered
}
