package row

import (
	"iter"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/internal/link/pods"
	"github.com/crdlink/crdlink/internal/link/readiness"
)

// State is a row at one moment. The zero value is a row with nothing to wait for.
type State struct {
	// Successive states share the parts that did not change, so that nobody has to look at every item for each event.
	parts []*part
	// Pods holds every linked pod, finished and terminating ones too.
	Pods []pods.Pod
	// Applied is set once every object has been applied and what left the YAML has been pruned.
	Applied bool
}

// part is some of a state's items, summed up. It never changes.
type part struct {
	items []Item
	// progress is set if the items are the row's objects.
	progress  Progress
	finished  int
	worst     int
	transient bool
}

func newPart(items []Item) *part {
	p := &part{items: items}
	for _, item := range items {
		p.worst = max(p.worst, severityOf(item.Verdict))
		p.transient = p.transient || item.Transient
	}
	return p
}

// StateOf returns a state with just these items.
func StateOf(items ...Item) State { return State{}.With(items...) }

// With returns the state with more items.
func (s State) With(items ...Item) State {
	s.parts = append(slices.Clip(s.parts), newPart(items))
	return s
}

// Items returns a copy of all the items.
func (s State) Items() []Item {
	var items []Item
	for _, p := range s.parts {
		items = append(items, p.items...)
	}
	return items
}

// Progress returns how far the row has come with each object.
func (s State) Progress() Progress {
	var progress Progress
	for _, p := range s.parts {
		progress = append(progress, p.progress...)
	}
	return progress
}

// Object returns the item of the object at a position, which is empty until the row has looked at it.
func (s State) Object(position int) Item {
	for _, p := range s.parts {
		if position < len(p.progress) {
			return p.items[position]
		}
		position -= len(p.progress)
	}
	return Item{}
}

// Finished counts the objects whose verdicts are to outlive them.
func (s State) Finished() (count int) {
	for _, p := range s.parts {
		count += p.finished
	}
	return count
}

// Progress holds an entry for each object. With it, a new process carries on with the very same spec, without applying again.
type Progress []Done

// Done is what must be remembered of an object.
type Done struct {
	Applied bool      `json:"applied,omitempty"`
	CRD     types.UID `json:"crd,omitempty"`
	Trimmed bool      `json:"trimmed,omitempty"`
	// Finished is the last verdict of an object that may since have deleted itself.
	Finished *readiness.Result `json:"finished,omitempty"`
}

var severity = []readiness.Verdict{readiness.Ready, readiness.Waiting, readiness.Unknown, readiness.Failing, readiness.Failed}

func severityOf(verdict readiness.Verdict) int {
	if rank := slices.Index(severity, verdict); rank >= 0 {
		return rank
	}
	return severityOf(readiness.Unknown)
}

// Verdict is that of the worst item.
func (s State) Verdict() readiness.Verdict {
	worst := 0
	for _, p := range s.parts {
		worst = max(worst, p.worst)
	}
	return severity[worst]
}

// Settled reports whether the row has read all that it needs for a verdict.
func (s State) Settled() bool {
	return !slices.ContainsFunc(s.parts, func(p *part) bool { return p.transient })
}

// Awaited returns the items that are not ready, the worst first.
func (s State) Awaited() []Item {
	awaited := slices.Collect(s.atLeast(readiness.Waiting))
	slices.SortStableFunc(awaited, func(a, b Item) int { return severityOf(b.Verdict) - severityOf(a.Verdict) })
	return awaited
}

// atLeast yields the items with that verdict or a worse one.
func (s State) atLeast(verdict readiness.Verdict) iter.Seq[Item] {
	least := severityOf(verdict)
	return func(yield func(Item) bool) {
		for _, p := range s.parts {
			for i := 0; p.worst >= least && i < len(p.items); i++ {
				if severityOf(p.items[i].Verdict) >= least && !yield(p.items[i]) {
					return
				}
			}
		}
	}
}

// WithOnly returns the state with other items in place of its own.
func (s State) WithOnly(items []Item) State {
	s.parts = nil
	return s.With(items...)
}

// Unapplied returns the state without the objects and pods that exist, whose readiness is then of no concern.
func (s State) Unapplied() State {
	return s.WithOnly(slices.DeleteFunc(s.Items(), func(item Item) bool { return item.UID != "" }))
}

// Starting is the state of a row that has not looked at the cluster yet.
func Starting() State { return StateOf(Item{Subject: "cluster"}.briefly("no answer yet")) }
