package row

import (
	"errors"
	"net/url"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/link/apply"
	"github.com/crdlink/crdlink/internal/link/inventory"
	"github.com/crdlink/crdlink/internal/link/readiness"
	"github.com/crdlink/crdlink/internal/link/teardown"
)

// inventoryStatus says how far a row is with its namespace and inventory, which come before it applies, and with pruning, which comes after.
type inventoryStatus struct {
	home string
	// empty is set for a row that declares no objects.
	empty bool

	recorded bool
	failure  error
	failures int
	retryAt  time.Time

	leftovers leftovers
	// pruning is the zero value until pruning starts, and is ready once it has ended.
	pruning Item
}

func (s *inventoryStatus) afterRecording(found leftovers, err error, now time.Time) {
	s.recorded = err == nil
	s.failure = err
	s.leftovers = found
	if err != nil {
		s.retryAt = now.Add(cluster.Backoff(s.failures, 50*time.Millisecond, 2*time.Second))
		s.failures++
	}
}

// afterLoss takes note that the row's namespace has vanished, and its inventory with it.
func (s *inventoryStatus) afterLoss(now time.Time) {
	if s.recorded {
		s.recorded = false
		s.retryAt = now.Add(time.Second)
	}
}

func (s *inventoryStatus) afterPruning(err error) {
	item := Item{Subject: "pruning"}
	switch {
	case err == nil:
		s.pruning = item.with(readiness.Ready, "")
	case errors.Is(err, teardown.ErrStuck):
		s.pruning = item.with(readiness.Failed, err.Error()) // its commands need their own lines
	case needsAPerson(err):
		s.pruning = item.with(readiness.Failed, apply.Classify(err).Message)
	default:
		s.pruning = item.with(readiness.Waiting, apply.Classify(err).Message)
	}
}

func needsAPerson(err error) bool {
	return errors.As(err, new(*inventory.FormatError)) || !apply.Classify(err).Retryable
}

// awaitInventory asks for the inventory to be written if that is due, and reports whether objects may be applied.
func (d *decision) awaitInventory(s inventoryStatus, now time.Time) bool {
	if s.recorded {
		return true
	}
	if now.Before(s.retryAt) {
		d.wake(s.retryAt)
	} else {
		d.recordInventory = true
	}
	// A terminating namespace may be waiting for an operator that this row has yet to apply elsewhere.
	return apierrors.HasStatusCause(s.failure, corev1.NamespaceTerminatingCause)
}

// decideInventory starts pruning only once all is applied, so that a broken edit never leaves the user with neither the old object nor the new.
func (d *decision) decideInventory(s inventoryStatus) {
	var item Item
	switch {
	case !s.recorded && s.failure != nil:
		item = s.whyUnrecorded()
	case !d.state.Applied:
		return
	case !s.recorded && (!s.empty || d.recordInventory):
		item = Item{Subject: "inventory", Verdict: readiness.Waiting, Message: "not written yet", Transient: d.recordInventory}
	case s.leftovers.none() || s.pruning.Verdict == readiness.Ready:
		return
	case s.pruning.Verdict == "":
		d.prune = true
		item = pruningStarted
	default:
		item = s.pruning
	}
	d.add(item)
	d.state.Applied = false
}

var pruningStarted = Item{Subject: "pruning"}.briefly("deleting what left the YAML")

func (s inventoryStatus) whyUnrecorded() Item {
	item := Item{Subject: "inventory"}
	switch {
	case needsAPerson(s.failure):
		return item.with(readiness.Failed, s.failure.Error())
	case errors.As(s.failure, new(*url.Error)):
		return Item{Subject: "cluster"}.unreadable(s.failure)
	case apierrors.IsNotFound(s.failure):
		return Item{Subject: "namespace " + s.home}.with(readiness.Waiting, "does not exist; declare it, or make it the row's own namespace, which is created")
	}
	item.Transient = s.failures == 1
	return item.with(readiness.Waiting, s.failure.Error())
}
