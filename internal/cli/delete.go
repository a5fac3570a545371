package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/crdlink/crdlink/internal/inventory"
	"github.com/crdlink/crdlink/internal/kinds"
	"github.com/crdlink/crdlink/internal/manifest"
	"github.com/crdlink/crdlink/internal/teardown"
)

// Delete tears down the objects in the files, or those applied under a name.
func (r *Request) Delete(ctx context.Context, namespaces bool) error {
	if len(r.Spec.Attach) > 0 {
		return BadInput(errors.New("delete takes no arguments; give -f FILE or --name NAME"))
	}
	spec, err := r.load()
	if err != nil {
		return err
	}
	display := newProgress(r.Out)
	client, err := r.connect(display.log)
	if err != nil {
		return err
	}
	dir, err := project()
	if err != nil {
		return err
	}
	quiet := true
	plan := teardown.Plan{CRDs: true, Namespaces: namespaces, Patience: r.Timeout, Log: func(line string) {
		quiet = false
		display.log(line)
	}}
	declared := inventory.Declare(inventory.Owner{Project: dir, Row: r.Name, Namespace: cmp.Or(spec.Namespace, client.Namespace)}, spec.Refs())
	plan.Claims.AddKept(manifest.Qualify(teardown.Kept(spec.Objects), declared.Owner.Namespace))
	leavers := []teardown.Leaver{{Inventory: declared}}
	if r.Name == "" {
		leavers, plan.Groups = nil, []teardown.Group{{Objects: declared.Objects, Unmarked: true}}
	}
	err = teardown.Rows(ctx, client, kinds.NewCatalog(ctx, client, func() {}), leavers, teardown.Neighbours{}, plan)
	if err == nil && quiet {
		display.log("There is nothing to delete.")
	}
	return err
}
