package tilt

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/gofrs/flock"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/crdlink/crdlink/internal/cluster"
	"github.com/crdlink/crdlink/internal/inventory"
	"github.com/crdlink/crdlink/internal/kinds"
	"github.com/crdlink/crdlink/internal/manifest"
	"github.com/crdlink/crdlink/internal/teardown"
)

const cleanupRole = "cleanup"

func cleanupName(row string) string { return "crdlink-cleanup-" + rowID(row) }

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
	meta := metaFor(cleanupName(h.Row), h.Row, h.Row)
	if h.tilt.Get(ctx, configMaps, "", disableName(h.Row), nil) != nil {
		meta.Annotations[resourceAnnotation] = "(Tiltfile)" // the row's own log is gone
	}
	meta.Labels[roleLabel] = cleanupRole
	meta.Annotations[rowAnnotation], meta.Annotations[namespaceAnnotation] = h.Row, declared.Namespace
	return put(ctx, h.tilt, commands, meta, commandSpec{
		Args: []string{self, "tilt", "cleanup", "--", h.Row, declared.Namespace},
		Dir:  "/",
		Env:  []string{sessionVariable + "=" + h.tilt.session.encode(), "KUBECONFIG=" + os.Getenv("KUBECONFIG")},
	})
}

const (
	rowAnnotation       = "crdlink.dev/row"
	namespaceAnnotation = "crdlink.dev/namespace"
)

// leaving reports whether a row is disabled, has left the Tiltfile, or has moved to another namespace.
func (a *api) leaving(ctx context.Context, declared inventory.Inventory) (bool, error) {
	var stored configMap
	err := a.Get(ctx, configMaps, "", disableName(declared.Owner.Row), &stored)
	if err == nil && !stored.disabled() {
		stored = configMap{}
		err = a.Get(ctx, configMaps, "", outlineName(declared.Owner.Row), &stored)
	}
	if err != nil || stored.disabled() {
		return err == nil || apierrors.IsNotFound(err), err
	}
	now, err := stored.outline()
	return err == nil && !now.inventory(a.session).Continues(declared), err
}

// forget removes the discoveries and port-forwards that a row's helpers made.
func (a *api) forget(ctx context.Context, row string) error {
	for _, resource := range []cluster.Resource{discoveries, portForwards, fileWatches} {
		made, err := list[object[struct{}]](ctx, a, cluster.Query{Resource: resource, Labels: madeForLabel + "=" + rowID(row)})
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
	row := declared.Owner.Row
	err := a.Get(ctx, commands, "", cleanupName(row), &running)
	if apierrors.IsNotFound(err) || err == nil && running.Status.Terminated == nil && running.Metadata.Annotations[namespaceAnnotation] != declared.Namespace {
		return nil
	}
	if err := errors.Join(err, a.remove(ctx, commands, cleanupName(row))); err != nil {
		return err
	}
	unlock, err := a.lockRow(ctx, row)
	if err == nil {
		unlock()
	}
	return err
}

func (a *api) lockRow(ctx context.Context, row string) (unlock func(), err error) {
	path, err := a.session.runtimePath(row, ".lock")
	if err != nil {
		return nil, err
	}
	lock := flock.New(path)
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return nil, err
	}
	return func() { _, _ = os.Remove(path), lock.Unlock() }, nil
}

// Cleanup deletes the objects that a row has on record in a namespace, except CRDs and namespaces.
func Cleanup(ctx context.Context, session Session, name, namespace string, out io.Writer) error {
	log := lineWriter(out)
	a, err := session.connect(ctx)
	if err != nil {
		return err
	}
	client, err := session.cluster(log)
	if err != nil {
		return err
	}
	unlock, err := a.lockRow(ctx, name)
	if err != nil {
		return ignoreStop(ctx, err)
	}
	defer unlock()
	leaver := inventory.Inventory{Owner: session.owner(name), Namespace: namespace}
	if leaving, err := a.leaving(ctx, leaver); !leaving {
		return ignoreStop(ctx, err)
	}
	if err := a.cleanUp(ctx, client, leaver, log); err != nil {
		return ignoreStop(ctx, fmt.Errorf("cleaning up after %s: %w", name, err))
	}
	return nil
}

func (a *api) cleanUp(ctx context.Context, client *cluster.Client, leaver inventory.Inventory, log func(string)) error {
	// Rows that leave together have a command each. None may take its operator away from another's custom resources.
	others, err := list[command](ctx, a, cluster.Query{Resource: commands, Labels: roleLabel + "=" + cleanupRole})
	if err != nil {
		return err
	}
	var alongside []inventory.Inventory
	for _, other := range others {
		if notes := other.Metadata.Annotations; other.Status.Terminated == nil && notes[rowAnnotation] != leaver.Owner.Row {
			alongside = append(alongside, inventory.Inventory{Owner: a.session.owner(notes[rowAnnotation]), Namespace: notes[namespaceAnnotation]})
		}
	}
	plan := teardown.Plan{Patience: defaultPatience, Log: log}
	for _, other := range alongside {
		stored, err := inventory.List(ctx, client, other.Namespaces(), &other.Owner)
		if err != nil {
			return err
		}
		for _, record := range stored {
			if other.Continues(record) {
				plan.Await = append(plan.Await, customOnly(record.Objects)...)
			}
		}
	}
	neighbours, err := a.neighbours(ctx, func(other inventory.Inventory) bool { return !other.Continues(leaver) })
	if err != nil {
		return err
	}
	return teardown.Rows(ctx, client, kinds.NewCatalog(ctx, client, func() {}), []teardown.Leaver{{Inventory: leaver}}, neighbours, plan)
}

func customOnly(refs []manifest.Ref) []manifest.Ref {
	return slices.DeleteFunc(slices.Clone(refs), func(ref manifest.Ref) bool { return manifest.BuiltIn(ref.Group) })
}
