package row

import (
	"errors"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/manifest"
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

	// Process is set for one on this machine. Whatever else in the row waits may be waiting for it.
	Process bool

	// Ref, APIVersion and UID are set for objects and pods, as far as they are known.
	Ref        manifest.Ref
	APIVersion string
	UID        types.UID
	// linked is set for a pod or a workload that is not one of the row's own objects.
	linked bool
	// plain is set if a count tells all that there is to say, should the item be ready at once.
	plain bool
	// owners holds the UIDs of all that a failure of a linked item holds back. With ownerUnknown, that may be any custom resource.
	owners       []types.UID
	ownerUnknown bool
	restarts     int32
	// follows is set for a step that only waits for other items.
	follows bool
}

func (i Item) String() string {
	return strings.TrimSuffix(i.Subject+": "+string(i.Verdict)+": "+i.Message, ": ")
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
