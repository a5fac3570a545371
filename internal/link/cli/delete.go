package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/link/inventory"
	"github.com/crdlink/crdlink/internal/link/teardown"
	"github.com/crdlink/crdlink/internal/link/teardown/plan"
)

// Delete tears down the objects in the files, or those applied under a name.
func (r *Request) Delete(ctx context.Context, namespaces bool) error {
	if r.Name != "" && len(r.Files) > 0 {
		return BadInput(errors.New("--name deletes all that was applied under it, so it takes no files; to delete some, apply the name again without them"))
	}
	if len(r.Spec.Attach) > 0 {
		return BadInput(errors.New("delete takes no arguments; give -f FILE or --name NAME"))
	}
	spec, err := r.load(ctx)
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
	options := teardown.Options{
		Client: client, Catalog: kinds.NewCatalog(ctx, client, func() {}),
		CRDs: true, Namespaces: namespaces, Timeout: r.Timeout, DryRun: r.DryRun, KubectlFlags: r.kubectlFlags(),
		Log: func(line string) {
			quiet = false
			display.log(line)
		},
	}
	if r.TimeoutGiven {
		options.HookTimeout = r.Timeout
	}
	declared := inventory.Declare(inventory.Owner{Project: dir, Row: r.Name, Namespace: cmp.Or(spec.Namespace, client.Namespace)}, spec.Refs())
	request := teardown.Request{
		Groups: []plan.Group{{Objects: declared.Objects, Unmarked: true}},
		Keep:   map[string][]plan.KeepRequest{declared.Owner.Namespace: plan.KeepRequests(spec.Objects)},
	}
	if r.Name != "" {
		stored, err := inventory.List(ctx, client, declared.Namespaces(), &declared.Owner)
		if err != nil {
			return err
		}
		switch len(stored) {
		case 0:
			display.log(fmt.Sprintf("There is nothing to delete: nothing was applied as %q from %s for namespace %s.", r.Name, dir, declared.Owner.Namespace))
			return nil
		case 1:
			request.Leavers = []plan.Leaver{{Inventory: inventory.Inventory{Owner: declared.Owner, Home: stored[0].Home, NamespaceGiven: spec.Namespace != ""}}}
		default:
			return BadInput(fmt.Errorf("--name: %q was applied for several namespaces, such as %s and %s; delete the ConfigMap %s in those that should stay",
				r.Name, stored[0].Home, stored[1].Home, declared.Name()))
		}
	}
	err = teardown.Delete(ctx, options, request)
	if err == nil && quiet {
		display.log("There is nothing to delete.")
	}
	return err
}

// kubectlFlags make kubectl choose the cluster that this command did.
func (r *Request) kubectlFlags() []string {
	var flags []string
	if path := r.Kubeconfig.ConfigAccess().GetExplicitFile(); path != "" {
		flags = append(flags, "--kubeconfig", path)
	}
	if context := r.contextName(); context != "" {
		flags = append(flags, "--context", context)
	}
	return flags
}
