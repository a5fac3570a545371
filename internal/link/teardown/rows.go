package teardown

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/inventory"
	"github.com/crdlink/crdlink/internal/link/teardown/plan"
)

// Request says what to delete.
type Request struct {
	// Leavers lose all that they declare or have on record.
	Leavers []plan.Leaver
	// Groups are more objects to delete, or only links in the chain of dependencies.
	Groups     []plan.Group
	Neighbours plan.Neighbours
	// Keep holds what the YAML asks to keep, by the namespace for objects that name none.
	Keep map[string][]plan.KeepRequest

	// declared holds what a row that is only pruned still declares.
	declared []manifest.Ref
}

// Delete tears down what a request names, and then the leavers' inventories.
func Delete(ctx context.Context, options Options, request Request) error {
	t, err := prepare(ctx, options, request)
	if err != nil {
		return err
	}
	return t.run(ctx, t.updateInventories)
}

// Drain deletes only what needs an operator: custom resources, and other objects with an operator's finalizer.
func Drain(ctx context.Context, options Options, request Request) error {
	t, err := prepare(ctx, options, request)
	if err != nil {
		return err
	}
	p, err := t.newPass(ctx)
	if err != nil {
		return err
	}
	return p.drain(ctx)
}

// Prune deletes objects that a row has on record but no longer declares. It then calls forget, which takes them off the record.
func Prune(ctx context.Context, options Options, row plan.Leaver, stale []manifest.Ref, neighbours plan.Neighbours, forget func(context.Context) error) error {
	attached, err := attachments(ctx, options.Catalog, row)
	if err != nil {
		return err
	}
	t := &teardown{Options: options, pruning: true, Request: Request{Leavers: []plan.Leaver{row}, Neighbours: neighbours, declared: row.Objects}}
	t.Groups = []plan.Group{{Objects: plan.Without(stale, attached)}}
	if _, err := t.readInventories(ctx); err != nil {
		return err
	}
	return t.run(ctx, func(ctx context.Context, _ *pass, _ plan.Plan) error { return forget(ctx) })
}

// teardown is a request, with what the cluster has on record for it.
type teardown struct {
	Options
	Request
	pruning   bool
	ownership plan.Ownership
	attached  []manifest.Ref
	// records holds the leavers' stored inventories, and waiting those of them that have to stay.
	records, waiting []inventory.Inventory
}

func prepare(ctx context.Context, options Options, request Request) (*teardown, error) {
	t := &teardown{Options: options, Request: request}
	t.Groups = slices.Clone(t.Groups)
	stored, err := t.readInventories(ctx)
	if err != nil {
		return nil, err
	}
	for _, leaver := range t.Leavers {
		if err := t.addGroup(ctx, leaver, stored); err != nil {
			return nil, err
		}
	}
	return t, nil
}

func (t *teardown) addGroup(ctx context.Context, leaver plan.Leaver, stored []inventory.Inventory) error {
	var recorded []manifest.Ref
	for _, record := range stored {
		if !leaver.Continues(record) {
			continue
		}
		own, _, err := leaver.Inherit(record)
		if err != nil {
			return err
		}
		recorded = append(recorded, own...)
		t.records = append(t.records, record)
	}
	attached, err := attachments(ctx, t.Catalog, leaver)
	if err != nil {
		return err
	}
	t.attached = append(t.attached, attached...)
	objects := slices.Concat(leaver.Objects, plan.Without(recorded, attached))
	// A row creates its namespace without declaring it.
	var namespace metav1.PartialObjectMetadata
	if t.Namespaces && t.Client.Get(ctx, cluster.Namespaces, "", leaver.Owner.Namespace, &namespace) == nil && namespace.Annotations[inventory.OwnerAnnotation] != "" {
		objects = append(objects, manifest.Ref{Kind: manifest.NamespaceKind.Kind, Name: namespace.Name})
	}
	t.Groups = append(t.Groups, plan.Group{Name: leaver.Owner.Row, Objects: objects, Needs: leaver.Needs})
	return nil
}

func (t *teardown) newPass(ctx context.Context) (*pass, error) {
	p, err := newPass(ctx, t.Options, t.Groups, t.ownership)
	p.attached, p.alongside = t.attached, t.Neighbours.Alongside
	if err == nil && !t.pruning {
		err = p.readUninstalls(ctx)
	}
	return p, err
}

// run deletes, gives up the leavers' own claims, and only then reads the claims of others again. Of two rows that
// leave at once, each keeping an object for the other, at least one thus finds the other gone, and deletes it.
func (t *teardown) run(ctx context.Context, giveUpClaims func(context.Context, *pass, plan.Plan) error) error {
	for {
		p, err := t.newPass(ctx)
		if err != nil {
			return err
		}
		if t.DryRun {
			return p.preview(ctx, t.pruning)
		}
		decided, err := p.run(ctx)
		if err != nil {
			return err
		}
		if err := giveUpClaims(ctx, p, decided); err != nil {
			return err
		}
		departed, err := t.departedClaimants(ctx, decided.Kept)
		if err != nil {
			return err
		}
		if len(departed) == 0 {
			p.report(ctx, decided.Kept, t.waiting)
			return nil
		}
	}
}

// departedClaimants returns the rows that have let go of kept objects since. What carries their marks may now go.
func (t *teardown) departedClaimants(ctx context.Context, kept []plan.Kept) (sets.Set[string], error) {
	if !slices.ContainsFunc(kept, func(one plan.Kept) bool { return len(one.Claimants) > 0 }) {
		return nil, nil
	}
	owners := t.ownership.Owners
	if _, err := t.readInventories(ctx); err != nil {
		return nil, err
	}
	departed := t.ownership.Departed(kept)
	t.ownership.Owners = owners.Union(departed)
	return departed, nil
}

// attachments names those of a row's attached objects whose kinds are served.
func attachments(ctx context.Context, catalog *kinds.Catalog, row plan.Leaver) ([]manifest.Ref, error) {
	var refs []manifest.Ref
	for _, text := range row.Attached {
		attached, err := kinds.ParseObject(text)
		if err != nil {
			return nil, err
		}
		kind, err := catalog.Resolve(ctx, attached.Kind)
		if kinds.Absent(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		ref := manifest.Ref{Group: kind.Group, Kind: kind.Kind, Name: attached.Name}
		if kind.Namespaced {
			ref.Namespace = row.Owner.Namespace
		}
		refs = append(refs, ref)
	}
	return refs, nil
}
