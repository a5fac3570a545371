// Package cleanup deletes the objects of a row that is disabled or leaves the Tiltfile under `tilt up`.
package cleanup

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
	"github.com/crdlink/crdlink/internal/tilt"
	"github.com/crdlink/crdlink/internal/tilt/api"
	"github.com/crdlink/crdlink/internal/tilt/project"
)

const cleanupRole = "cleanup"

func cleanupName(owner inventory.Owner) string { return "crdlink-cleanup-" + owner.ID() }

// HandOver starts the deletion of a row's objects, if the row is leaving. The work goes to a command of
// its own, which has a log though the row has no process, and which goes on if the helper is killed.
func HandOver(a *api.Client, declared inventory.Inventory) error {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	if leaving, err := isLeaving(ctx, a, declared); !leaving || a.Session.CI {
		return err // on any doubt the objects stay
	}
	if err := forget(ctx, a, declared.Owner.Row); err != nil || len(declared.Objects) == 0 {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	meta := api.MetaFor(cleanupName(declared.Owner), declared.Owner.Row, declared.Owner.Row)
	if a.Get(ctx, api.ConfigMaps, "", api.DisableName(declared.Owner.Row), nil) != nil {
		meta.Annotations[api.ResourceAnnotation] = "(Tiltfile)" // the row's own log is gone
	}
	meta.Labels[api.RoleLabel] = cleanupRole
	declared.Objects = nil // they are on record in the cluster
	leaver, err := json.Marshal(declared)
	if err != nil {
		return err
	}
	meta.Annotations[leaverAnnotation] = string(leaver)
	// A command runs once, so that of an earlier departure has to go.
	if err := a.Remove(ctx, api.Commands, meta.Name); err != nil {
		return err
	}
	return api.Put(ctx, a, api.Commands, meta, api.CommandSpec{
		Args: []string{self, "tilt", "cleanup", meta.Name},
		Dir:  "/",
		Env:  []string{tilt.SessionVariable + "=" + a.Session.Encode()},
	})
}

// leaverAnnotation tells a clean-up command, and the others, whose objects it deletes.
const leaverAnnotation = "crdlink.dev/leaver"

func leaverOf(c api.Command) (leaver inventory.Inventory, err error) {
	err = json.Unmarshal([]byte(c.Metadata.Annotations[leaverAnnotation]), &leaver)
	return leaver, err
}

// isLeaving reports whether a row is disabled, has left the Tiltfile, or has moved to another namespace.
func isLeaving(ctx context.Context, a *api.Client, declared inventory.Inventory) (bool, error) {
	var stored api.ConfigMap
	err := a.Get(ctx, api.ConfigMaps, "", api.DisableName(declared.Owner.Row), &stored)
	if err != nil || stored.Disabled() {
		return err == nil || apierrors.IsNotFound(err), err
	}
	now, err := project.DeclaredRows(ctx, a, project.OutlinesOf(declared.Owner.Row))
	return err == nil && !slices.ContainsFunc(now, func(row inventory.Inventory) bool { return row.Continues(declared) }), err
}

// forget removes the discoveries and port-forwards that a row's runs made.
func forget(ctx context.Context, a *api.Client, row string) error {
	for _, resource := range []cluster.Resource{api.Discoveries, api.PortForwards, api.FileWatches} {
		made, err := api.List[api.Object[struct{}]](ctx, a, cluster.Query{Resource: resource, Labels: api.RowLabel + "=" + api.RowID(row)})
		for _, one := range made {
			err = errors.Join(err, a.Remove(ctx, resource, one.Metadata.Name))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// AwaitEnd returns once a row's clean-up has ended, if it has one.
func AwaitEnd(ctx context.Context, a *api.Client, owner inventory.Owner) error {
	return api.Await(ctx, a, api.Commands, cleanupName(owner), func(c api.Command, exists bool) bool { return !exists || c.Status.Terminated != nil })
}

// Cancel ends the clean-up of a row that has come back, and returns once it can delete no more.
// That of the same row in another namespace goes on.
func Cancel(ctx context.Context, a *api.Client, declared inventory.Inventory) error {
	var running api.Command
	name := cleanupName(declared.Owner)
	err := a.Get(ctx, api.Commands, "", name, &running)
	leaver, _ := leaverOf(running)
	if apierrors.IsNotFound(err) || err == nil && running.Status.Terminated == nil && !declared.Continues(leaver) {
		return nil
	}
	if err := errors.Join(err, a.Remove(ctx, api.Commands, name)); err != nil {
		return err
	}
	unlock, err := lockCleanup(ctx, a, name)
	if err == nil {
		unlock()
	}
	return err
}

func lockCleanup(ctx context.Context, a *api.Client, name string) (unlock func(), err error) {
	path, err := a.Session.RuntimePath(name, ".lock")
	if err != nil {
		return nil, err
	}
	lock := flock.New(path)
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return nil, err
	}
	return func() { _, _ = os.Remove(path), lock.Unlock() }, nil
}

// Run is the command called name. It deletes the objects that its row has on record, except CRDs and namespaces.
func Run(ctx context.Context, session tilt.Session, name string, served Served, out io.Writer) error {
	log := tilt.LineWriter(out)
	a, err := api.Connect(ctx, session)
	if err != nil {
		return err
	}
	client, err := session.Cluster(log)
	if err != nil {
		return err
	}
	unlock, err := lockCleanup(ctx, a, name)
	if err != nil {
		return tilt.IgnoreStop(ctx, err)
	}
	defer unlock()
	var self api.Command
	if err := a.Get(ctx, api.Commands, "", name, &self); err != nil {
		return tilt.IgnoreStop(ctx, err)
	}
	leaver, err := leaverOf(self)
	if err != nil {
		return err
	}
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	a.StopWithTilt(running, stop)
	if err := cleanUpWhenReachable(running, a, client, leaver, served, log); err != nil {
		return tilt.IgnoreStop(running, fmt.Errorf("cleaning up after %s: %w", leaver.Owner.Row, err))
	}
	return nil
}

// cleanUpWhenReachable tries for as long as the cluster is away, and the row has not come back.
func cleanUpWhenReachable(ctx context.Context, a *api.Client, client *cluster.Client, leaver inventory.Inventory, served Served, log func(string)) error {
	for failures := 0; ; failures++ {
		if leaving, err := isLeaving(ctx, a, leaver); !leaving {
			return err
		}
		err := cleanUp(ctx, a, client, leaver, served, log)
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

func cleanUp(ctx context.Context, a *api.Client, client *cluster.Client, leaver inventory.Inventory, served Served, log func(string)) error {
	ctx, stopWatches := context.WithCancel(ctx)
	defer stopWatches()
	alongside, err := leavingAlongside(ctx, a, client, leaver, served)
	if err != nil {
		return err
	}
	neighbours, err := project.Neighbours(ctx, a, func(other inventory.Inventory) bool {
		return !other.Continues(leaver) && !slices.ContainsFunc(alongside, other.Continues)
	})
	if err != nil {
		return err
	}
	neighbours.Alongside = alongside
	// A row that was disabled earlier has left what it shared to this one, and would never delete it.
	neighbours.Rows = slices.DeleteFunc(neighbours.Rows, func(other inventory.Inventory) bool {
		var stored api.ConfigMap
		disabled := a.Get(ctx, api.ConfigMaps, "", api.DisableName(other.Owner.Row), &stored) == nil && stored.Disabled()
		if disabled {
			neighbours.Disabled = append(neighbours.Disabled, other.Owner.Row)
		}
		return disabled
	})
	options := teardown.Options{
		Client: client, Catalog: kinds.NewCatalog(ctx, client, func() {}),
		Timeout: teardown.DefaultTimeout, KubectlFlags: a.Session.KubectlFlags(), Log: log,
	}
	return teardown.Delete(ctx, options, teardown.Request{Leavers: []plan.Leaver{{Inventory: leaver}}, Neighbours: neighbours})
}
