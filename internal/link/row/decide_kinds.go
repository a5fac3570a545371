package row

import (
	"errors"
	"fmt"
	"maps"

	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/link/readiness"
)

// resolution is a kind, or the reason why it cannot be used.
type resolution struct {
	kind kinds.Kind
	// problem is the zero value for a kind that can be used.
	problem Item
	// absent is set when the cluster has certainly lost, or never had, the kind's objects.
	absent bool
	// unreadable is set when the cluster could not be asked.
	unreadable bool
}

func (r resolution) equal(other resolution) bool {
	sameProblem := r.problem.Verdict == other.problem.Verdict && r.problem.Message == other.problem.Message
	return r.kind == other.kind && r.absent == other.absent && sameProblem
}

func (r resolution) usable() bool { return r.problem.Verdict == "" }

func (r resolution) item() Item {
	if r.usable() {
		return Item{Verdict: readiness.Ready, Message: "served"}
	}
	return r.problem
}

func resolveKinds(m *memory, seen snapshot) map[kinds.Name]resolution {
	resolved := make(map[kinds.Name]resolution, len(seen.kinds))
	for name, lookup := range seen.kinds {
		var ownCRD *object
		if i := m.crdOf(name); i >= 0 {
			ownCRD = &m.objects[i]
		}
		resolved[name] = resolveKind(name, lookup, ownCRD)
	}
	served := maps.Clone(resolved)
	for name, own := range served {
		for _, needed := range m.linkKinds.Needs(own.kind) {
			if problem := served[needed].problem; problem.Verdict != "" && len(m.positions[name]) > 0 {
				problem.Message = fmt.Sprintf("link_kind says that it needs %s: %s", needed, problem.Message)
				resolved[name] = resolution{problem: problem}
			}
		}
	}
	return resolved
}

// resolveKind weighs what the cluster says of a kind against the row's own CRD for it, if there is one.
func resolveKind(name kinds.Name, lookup kindLookup, ownCRD *object) resolution {
	kind, err := lookup.kind, lookup.err
	problem := func(item Item) resolution {
		return resolution{problem: item, absent: kinds.Absent(err) || kind.Terminating}
	}
	if kind.Terminating {
		return problem(Item{}.with(readiness.Waiting, "its CRD is being deleted, which lasts until an operator has removed the finalizers of all its objects"))
	}
	if ownCRD != nil {
		switch {
		case !ownCRD.definition.Serves(name):
			return problem(Item{}.with(readiness.Failed, (&kinds.UnservedError{Name: name, Served: ownCRD.definition.Versions}).Error()))
		case ownCRD.applied == nil || kinds.Absent(err):
			return problem(Item{}.with(readiness.Waiting, "waiting for its CRD, "+ownCRD.ref.Name))
		case kind.CRD == ownCRD.applied.uid && kind.Generation < ownCRD.applied.generation:
			return problem(Item{}.briefly("its CRD is being updated"))
		}
	}
	switch {
	case err == nil:
		return resolution{kind: kind}
	case errors.As(err, new(*kinds.AmbiguousError)):
		return problem(Item{}.with(readiness.Failed, err.Error()))
	case !kinds.Absent(err):
		return resolution{problem: Item{}.unreadable(err), unreadable: true}
	}
	return problem(whyMissing(name, err, lookup.provider))
}

func whyMissing(name kinds.Name, err error, provider *Provider) Item {
	unserved := errors.As(err, new(*kinds.UnservedError))
	if unserved && (provider == nil || provider.Disabled || !provider.Serves(name)) {
		return Item{}.with(readiness.Failed, err.Error())
	}
	message := "kind " + name.String() + " is not served yet"
	if !unserved {
		message += ": " + err.Error()
	}
	switch {
	case provider == nil:
	case provider.Disabled:
		message += fmt.Sprintf("; %q defines it, and is disabled: enable it", provider.Row)
	default:
		message += fmt.Sprintf("; %q defines it", provider.Row)
	}
	return Item{}.with(readiness.Waiting, message)
}
