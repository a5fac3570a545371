// Package hooks runs Helm's hooks, in any YAML that carries their annotations.
package hooks

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/apply"
	"github.com/crdlink/crdlink/internal/link/keep"
	"github.com/crdlink/crdlink/internal/link/overrides"
)

// Event is a moment at which hooks run.
type Event string

// The events that a row has.
const (
	PreInstall  Event = "pre-install"
	PostInstall Event = "post-install"
	PreUpgrade  Event = "pre-upgrade"
	PostUpgrade Event = "post-upgrade"
	PreDelete   Event = "pre-delete"
	PostDelete  Event = "post-delete"
)

var (
	preEvents    = []Event{PreInstall, PreUpgrade}
	postEvents   = []Event{PostInstall, PostUpgrade}
	deleteEvents = []Event{PreDelete, PostDelete}
	// Helm knows these too.
	ignoredEvents = []Event{"test", "test-success", "pre-rollback", "post-rollback"}
)

// The values of helm.sh/hook-delete-policy.
const (
	beforeCreation = "before-hook-creation"
	onSuccess      = "hook-succeeded"
	onFailure      = "hook-failed"
)

// Hook is an object with the annotation. Delete hooks are stored in this form.
type Hook struct {
	Object    *unstructured.Unstructured `json:"object"`
	Origin    manifest.Origin            `json:"origin"`
	Overrides overrides.Options          `json:"overrides,omitzero"`
	// Shared is set if a plain object has the same name.
	Shared bool `json:"shared,omitempty"`
}

// Ref names the hook as it is written.
func (h Hook) Ref() manifest.Ref { return manifest.RefOf(h.Object) }

func (h Hook) values(annotation string) []string {
	var values []string
	for value := range strings.SplitSeq(h.Object.GetAnnotations()[annotation], ",") {
		if value = strings.ToLower(strings.TrimSpace(value)); value != "" {
			values = append(values, value)
		}
	}
	return values
}

// event returns the first of events at which the hook runs, or nothing.
func (h Hook) event(events []Event) Event {
	for _, event := range events {
		if slices.Contains(h.values(keep.HookAnnotation), string(event)) {
			return event
		}
	}
	return ""
}

// RunsAfterApply reports whether the hook may run once the plain objects exist.
func (h Hook) RunsAfterApply() bool { return h.event(postEvents) != "" }

// everRuns is false for tests and rollbacks and, as in Helm, for a hook that names an unknown event.
func (h Hook) everRuns() bool {
	events := slices.Concat(preEvents, postEvents, deleteEvents)
	unknown := func(value string) bool {
		return !slices.Contains(events, Event(value)) && !slices.Contains(ignoredEvents, Event(value))
	}
	return h.event(events) != "" && !slices.ContainsFunc(h.values(keep.HookAnnotation), unknown)
}

func (h Hook) weight() int {
	weight, _ := strconv.Atoi(h.Object.GetAnnotations()["helm.sh/hook-weight"]) // Helm takes anything else for zero
	return weight
}

func (h Hook) hasPolicy(policy string) bool {
	stated := h.values("helm.sh/hook-delete-policy")
	return slices.Contains(stated, policy) || len(stated) == 0 && policy == beforeCreation
}

// runsToAnEnd holds for the kinds that are awaited.
func (h Hook) runsToAnEnd() bool {
	kind := h.Ref().GroupKind()
	return kind == manifest.JobKind || kind == manifest.PodKind
}

func (h Hook) keepPolicy() string { return keep.Policy(h.Ref().GroupKind(), h.Object.GetAnnotations()) }

// at returns the hooks of some events, in the order in which they run.
func at(all []Hook, events []Event) []Hook {
	due := slices.DeleteFunc(slices.Clone(all), func(h Hook) bool { return h.event(events) == "" })
	slices.SortStableFunc(due, func(a, b Hook) int {
		return cmp.Or(cmp.Compare(a.weight(), b.weight()), cmp.Compare(a.Object.GetName(), b.Object.GetName()),
			cmp.Compare(apply.WaveOf(a.Object, nil), apply.WaveOf(b.Object, nil)))
	})
	return due
}
