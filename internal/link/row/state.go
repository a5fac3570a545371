package row

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/pods"
	"github.com/crdlink/crdlink/internal/link/readiness"
)

// Item is one thing that a row depends on: an object, a pod, a kind, or a step of its own.
type Item struct {
	// Subject names the item to a person.
	Subject string
	Verdict readiness.Verdict
	Message string
	// Transient marks a wait of a moment, such as for a first read, that is not worth a line in a log.
	Transient bool

	// Ref, APIVersion and UID are set for objects and pods, as far as they are known.
	Ref        manifest.Ref
	APIVersion string
	UID        types.UID
	// linked is set for a pod that is not one of the row's own objects.
	linked bool
}

func (i Item) String() string {
	return strings.TrimSuffix(fmt.Sprintf("%s: %s: %s", i.Subject, i.Verdict, i.Message), ": ")
}

// State is a row at one moment.
type State struct {
	Items []Item
	// Pods holds every linked pod, finished and terminating ones too.
	Pods []pods.Pod
	// Applied is set once every object has been applied and what left the YAML has been pruned.
	Applied  bool
	Progress Progress
}

// Progress holds an entry for each object. With it, a new process carries on with the very same spec, without applying again.
type Progress []Done

// Done is what must be remembered of an object.
type Done struct {
	Applied bool      `json:"applied,omitempty"`
	CRD     types.UID `json:"crd,omitempty"`
	// Finished is the last verdict of an object that may since have deleted itself.
	Finished *readiness.Result `json:"finished,omitempty"`
}

var severity = []readiness.Verdict{readiness.Ready, readiness.Waiting, readiness.Unknown, readiness.Failing, readiness.Failed}

// Verdict is that of the worst item.
func (s State) Verdict() readiness.Verdict {
	worst := 0
	for _, item := range s.Items {
		rank := slices.Index(severity, item.Verdict)
		if rank < 0 {
			rank = slices.Index(severity, readiness.Unknown)
		}
		worst = max(worst, rank)
	}
	return severity[worst]
}

// Settled reports whether the row has read all that it needs for a verdict.
func (s State) Settled() bool {
	return !slices.ContainsFunc(s.Items, func(item Item) bool { return item.Transient })
}

// Awaited returns the items that are not ready, the worst first.
func (s State) Awaited() []Item {
	awaited := slices.DeleteFunc(slices.Clone(s.Items), func(item Item) bool { return item.Verdict == readiness.Ready })
	slices.SortStableFunc(awaited, func(a, b Item) int { return slices.Index(severity, b.Verdict) - slices.Index(severity, a.Verdict) })
	return awaited
}

// Unapplied returns the state without the objects and pods that exist, whose readiness is then of no concern.
func (s State) Unapplied() State {
	s.Items = slices.DeleteFunc(slices.Clone(s.Items), func(item Item) bool { return item.UID != "" })
	return s
}

// Starting is the state of a row that has not looked at the cluster yet.
func Starting() State {
	return State{Items: []Item{{Subject: "cluster", Verdict: readiness.Waiting, Message: "no answer yet", Transient: true}}}
}

func (i Item) with(verdict readiness.Verdict, message string) Item {
	i.Verdict, i.Message = verdict, message
	return i
}

func (i Item) briefly(message string) Item {
	i.Transient = true
	return i.with(readiness.Waiting, message)
}

// unreadable is the item for something that the cluster would not tell us about.
func (i Item) unreadable(err error) Item {
	switch {
	case errors.Is(err, cluster.ErrSyncing):
		return i.briefly(err.Error())
	case apierrors.IsForbidden(err):
		return i.with(readiness.Failed, err.Error()+"; ask for the right to list and watch it")
	case apierrors.IsUnauthorized(err):
		return i.with(readiness.Failing, "the cluster refused your credentials; log in again")
	case errors.As(err, new(*apierrors.StatusError)):
		return i.with(readiness.Waiting, "cannot read it: "+err.Error())
	}
	// The text of a network error holds a URL that changes with every attempt.
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return i.with(readiness.Waiting, "cannot reach the cluster: "+err.Error())
}
