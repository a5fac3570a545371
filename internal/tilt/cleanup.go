package tilt

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/gofrs/flock"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/link/apply"
	"github.com/crdlink/crdlink/internal/link/inventory"
	"github.com/crdlink/crdlink/internal/link/teardown"
	"github.com/crdlink/crdlink/internal/link/teardown/plan"
)

const cleanupRole = "cleanup"

func cleanupName(owner inventory.Owner) string { return "crdlink-cleanup-" + owner.ID() }

// handOver starts the deletion of the row's objects if that is why Tilt is stopping the helper. Tilt
// holds up other rows until a helper has exited, so the work goes to a command of its own.
func (h *helper) handOver(declared inventory.Inventory) error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if leaving, _ := h.tilt.leaving(ctx, declared); !leaving || h.tilt.session.CI {
		return nil // on any doubt, such as a Tilt that is shutting down, the objects stay
	}
	if err := h.tilt.forget(ctx, h.Row); err != nil || len(declared.Objects) == 0 {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	meta := metaFor(cleanupName(declared.Owner), h.Row, h.Row)
	if h.tilt.Get(ctx, configMaps, "", disableName(h.Row), nil) != nil {
		meta.Annotations[resourceAnnotation] = "(Tiltfile)" // the row's own log is gone
	}
	meta.Labels[roleLabel] = cleanupRole
	declared.Objects = nil // they are on record in the cluster
	leaver, err := json.Marshal(declared)
	if err != nil {
		return err
	}
	meta.Annotations[leaverAnnotation] = string(leaver)
	// A command runs once, so that of an earlier departure has to go.
	if err := h.tilt.remove(ctx, commands, meta.Name); err != nil {
		return err
	}
	return put(ctx, h.tilt, commands, meta, commandSpec{
		Args: []string{self, "tilt", "cleanup", meta.Name},
		Dir:  "/",
		Env:  []string{sessionVariable + "=" + h.tilt.session.encode()},
	})
}

// leaverAnnotation tells a clean-up command, and the others, whose objects it deletes.
const leaverAnnotation = "crdlink.dev/leaver"

func (c command) leaver() (leaver inventory.Inventory, err error) {
	err = json.Unmarshal([]byte(c.Metadata.Annotations[leaverAnnotation]), &leaver)
	return leaver, err
}

// leaving reports whether a row is disabled, has left the Tiltfile, or has moved to another namespace.
func (a *api) leaving(ctx context.Context, declared inventory.Inventory) (bool, error) {
	var stored configMap
	err := a.Get(ctx, configMaps, "", disableName(declared.Owner.Row), &stored)
	if err != nil || stored.disabled() {
		return err == nil || apierrors.IsNotFound(err), err
	}
	own := allOutlines
	own.Labels += "," + rowLabel + "=" + rowID(declared.Owner.Row)
	now, err := a.declared(ctx, own)
	return err == nil && !slices.ContainsFunc(now, func(row inventory.Inventory) bool { return row.Continues(declared) }), err
}

// forget removes the discoveries and port-forwards that a row's helpers made.
func (a *api) forget(ctx context.Context, row string) error {
	for _, resource := range []cluster.Resource{discoveries, portForwards, fileWatches} {
		made, err := list[object[struct{}]](ctx, a, cluster.Query{Resource: resource, Labels: rowLabel + "=" + rowID(row)})
		for _, one := range made {
			err = errors.Join(err, a.remove(ctx, resource, one.Metadata.Name))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// cancelCleanup ends the clean-up of a row that has come back, and returns once it can delete no more.
// That of the same row in another namespace goes on.
func (a *api) cancelCleanup(ctx context.Context, declared inventory.Inventory) error {
	var running command
	name := cleanupName(declared.Owner)
	err := a.Get(ctx, commands, "", name, &running)
	leaver, _ := running.leaver()
	if apierrors.IsNotFound(err) || err == nil && running.Status.Terminated == nil && !declared.Continues(leaver) {
		return nil
	}
	if err := errors.Join(err, a.remove(ctx, commands, name)); err != nil {
		return err
	}
	unlock, err := a.lock(ctx, name)
	if err == nil {
		unlock()
	}
	return err
}

func (a *api) lock(ctx context.Context, name string) (unlock func(), err error) {
	path, err := a.session.runtimePath(name, ".lock")
	if err != nil {
		return nil, err
	}
	lock := flock.New(path)
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return nil, err
	}
	return func() { _, _ = os.Remove(path), lock.Unlock() }, nil
}

// Cleanup is the command called name. It deletes the objects that its row has on record, except CRDs and namespaces.
func Cleanup(ctx context.Context, session Session, name string, out io.Writer) error {
	log := lineWriter(out)
	a, err := session.connect(ctx)
	if err != nil {
		return err
	}
	client, err := session.cluster(log)
	if err != nil {
		return err
	}
	unlock, err := a.lock(ctx, name)
	if err != nil {
		return ignoreStop(ctx, err)
	}
	defer unlock()
	var self command
	if err := a.Get(ctx, commands, "", name, &self); err != nil {
		return ignoreStop(ctx, err)
	}
	leaver, err := self.leaver()
	if err != nil {
		return err
	}
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	a.stopWithTilt(running, stop)
	if err := a.cleanUpWhenReachable(running, client, leaver, log); err != nil {
		return ignoreStop(running, fmt.Errorf("cleaning up after %s: %w", leaver.Owner.Row, err))
	}
	return nil
}

// cleanUpWhenReachable tries for as long as the cluster is away, and the row has not come back.
func (a *api) cleanUpWhenReachable(ctx context.Context, client *cluster.Client, leaver inventory.Inventory, log func(string)) error {
	for failures := 0; ; failures++ {
		if leaving, err := a.leaving(ctx, leaver); !leaving {
			return err
		}
		err := a.cleanUp(ctx, client, leaver, log)
		if err == nil || ctx.Err() != nil || !mayPass(ctx, client, err) {
			return err
		}
		if failures == 0 {
			log("The objects of " + leaver.Owner.Row + " will be deleted once the cluster answers: " + err.Error())
		}
		if !cluster.Pause(ctx, cluster.Backoff(failures, 250*time.Millisecond, 5*time.Second)) {
			return ctx.Err()
		}
	}
}

// mayPass reports whether a clean-up failed because the cluster was away or busy.
func mayPass(ctx context.Context, client *cluster.Client, err error) bool {
	if errors.Is(err, teardown.ErrStuck) {
		return client.GetPath(ctx, "/version", nil) != nil
	}
	return !errors.As(err, new(*inventory.FormatError)) && apply.Classify(err).Retryable
}

func (a *api) cleanUp(ctx context.Context, client *cluster.Client, leaver inventory.Inventory, log func(string)) error {
	ctx, stopWatches := context.WithCancel(ctx)
	defer stopWatches()
	alongside, err := a.leavingAlongside(ctx, client, leaver)
	if err != nil {
		return err
	}
	neighbours, err := a.neighbours(ctx, func(other inventory.Inventory) bool {
		return !other.Continues(leaver) && !slices.ContainsFunc(alongside, other.Continues)
	})
	if err != nil {
		return err
	}
	neighbours.Alongside = alongside
	// A row that was disabled earlier has left what it shared to this one, and would never delete it.
	neighbours.Rows = slices.DeleteFunc(neighbours.Rows, func(other inventory.Inventory) bool {
		var stored configMap
		disabled := a.Get(ctx, configMaps, "", disableName(other.Owner.Row), &stored) == nil && stored.disabled()
		if disabled {
			neighbours.Disabled = append(neighbours.Disabled, other.Owner.Row)
		}
		return disabled
	})
	options := teardown.Options{
		Client: client, Catalog: kinds.NewCatalog(ctx, client, func() {}),
		Timeout: defaultFinalizerTimeout, KubectlFlags: a.session.kubectlFlags(), Log: log,
	}
	return teardown.Delete(ctx, options, teardown.Request{Leavers: []plan.Leaver{{Inventory: leaver}}, Neighbours: neighbours})
}

// leavingAlongside returns the stored inventories of the other rows that are being cleaned up.
// Each has a command of its own, and none may take its operator away from another's custom resources.
func (a *api) leavingAlongside(ctx context.Context, client *cluster.Client, leaver inventory.Inventory) ([]inventory.Inventory, error) {
	others, err := list[command](ctx, a, cluster.Query{Resource: commands, Labels: roleLabel + "=" + cleanupRole})
	if err != nil {
		return nil, err
	}
	var alongside []inventory.Inventory
	for _, running := range others {
		other, err := running.leaver()
		if err != nil || running.Status.Terminated != nil || other.Owner == leaver.Owner {
			continue
		}
		stored, err := inventory.List(ctx, client, other.Namespaces(), &other.Owner)
		if err != nil {
			return nil, err
		}
		alongside = append(alongside, slices.DeleteFunc(stored, func(record inventory.Inventory) bool { return !other.Continues(record) })...)
	}
	return alongside, nil
}
