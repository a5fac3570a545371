package cli

import (
	"context"
	"errors"

	"github.com/crdlink/crdlink/internal/inventory"
	"github.com/crdlink/crdlink/internal/kinds"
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
	owner, err := r.owner()
	if err != nil {
		return err
	}
	quiet := true
	plan := teardown.Plan{CRDs: true, Namespaces: namespaces, Patience: r.Timeout, Log: func(line string) {
		quiet = false
		display.log(line)
	}}
	var leavers []teardown.Leaver
	if owner != nil {
		leavers = []teardown.Leaver{{Inventory: inventory.Declare(*owner, spec.Refs(), spec.Namespace, client.Namespace)}}
	} else {
		objects := inventory.Declare(inventory.Owner{}, spec.Refs(), spec.Namespace, client.Namespace).Objects
		plan.Groups = []teardown.Group{{Objects: objects, Unmarked: true}}
	}
	err = teardown.Rows(ctx, client, kinds.NewCatalog(ctx, client, func() {}), leavers, teardown.Neighbours{}, plan)
	if err == nil && quiet {
		display.log("There is nothing to delete.")
	}
	return err
}
