package down

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/teardown"
	"github.com/crdlink/crdlink/internal/link/teardown/plan"
	"github.com/crdlink/crdlink/internal/tilt"
	"github.com/crdlink/crdlink/internal/tilt/load"
)

type teardownFunc func(context.Context, teardown.Options, teardown.Request) error

// tearDown runs do on the rows that go and, with native, on the custom resources of Tilt's own resources.
func (s *downState) tearDown(ctx context.Context, do teardownFunc, goes func(downRow) bool, native bool, out io.Writer) error {
	log := tilt.LineWriter(out)
	client, err := s.Session.Cluster(log)
	if err != nil {
		return err
	}
	operators := s.operators(client, log, tilt.RawLineWriter(out))
	defer operators.Stop()
	options := teardown.Options{
		Client: client, Catalog: kinds.NewCatalog(ctx, client, func() {}), CRDs: true, Namespaces: s.DeleteNamespaces,
		Operators: operators, KubectlFlags: s.Session.KubectlFlags(), Log: log,
	}
	request := s.request(goes, native)
	for _, declared := range s.Rows {
		o := declared.Outline
		if !goes(declared) {
			continue
		}
		if o.Timeout != nil {
			options.Timeout = max(options.Timeout, *o.Timeout)
		}
		options.HookTimeout = max(options.HookTimeout, cmp.Or(ptr.Deref(o.Timeout, 0), teardown.DefaultHookTimeout))
		if o.Registers != "" {
			group, err := registeredBy(ctx, client, o)
			if err != nil {
				return err
			}
			request.Groups = append(request.Groups, group)
		}
	}
	options.Timeout = cmp.Or(options.Timeout, teardown.DefaultTimeout)
	if err := operators.startWebhooks(ctx); err != nil {
		return err
	}
	err = do(ctx, options, request)
	if err != nil {
		operators.explain()
	}
	return err
}

func (s *downState) request(goes func(downRow) bool, native bool) teardown.Request {
	request := teardown.Request{
		Neighbours: plan.Neighbours{Complete: s.Forecast.Complete, Others: s.Forecast.Staying},
		Keep:       map[string][]plan.KeepRequest{s.Session.Namespace: s.Forecast.Keep},
	}
	for _, group := range s.Forecast.Groups {
		group.Needs = slices.Concat(group.Needs, s.providers(group.Objects))
		if !native {
			group.Objects = nil
		}
		request.Groups = append(request.Groups, group)
	}
	for _, declared := range s.Rows {
		o := declared.Outline
		inventory := o.Inventory(s.Session)
		if !goes(declared) {
			request.Neighbours.Rows = append(request.Neighbours.Rows, inventory)
			continue
		}
		request.Leavers = append(request.Leavers, plan.Leaver{
			Inventory: inventory, Needs: slices.Concat(declared.Needs, s.providers(o.Refs)), Attached: o.Attach,
		})
		request.Keep[inventory.Owner.Namespace] = slices.Concat(request.Keep[inventory.Owner.Namespace], o.Kept)
	}
	// A row that the Tiltfile leaves out of `tilt down` still wants its objects.
	for _, o := range s.Forecast.Rows {
		if !slices.ContainsFunc(s.Rows, func(declared downRow) bool { return declared.Outline.Row == o.Row }) {
			request.Neighbours.Rows = append(request.Neighbours.Rows, o.Inventory(s.Session))
		}
	}
	return request
}

// providers names the rows that define the kinds of refs: a dependency that nobody has to write down.
func (s *downState) providers(refs []manifest.Ref) []string {
	defines := func(definition kinds.Definition) bool {
		return slices.ContainsFunc(refs, func(ref manifest.Ref) bool { return ref.Group == definition.Group && ref.Kind == definition.Kind })
	}
	var names []string
	for _, declared := range s.Rows {
		if slices.ContainsFunc(declared.Outline.Definitions, defines) {
			names = append(names, declared.Outline.Row)
		}
	}
	return names
}

// registeredBy returns the CRDs that a row's stand-in operator made, which go with the row.
func registeredBy(ctx context.Context, client *cluster.Client, o load.Outline) (plan.Group, error) {
	group := plan.Group{Name: o.Row, Unmarked: true}
	_, err := client.List(ctx, cluster.Query{Resource: cluster.CRDs, Labels: o.Registers, MetadataOnly: true}, func(crd cluster.Item) {
		group.Objects = append(group.Objects, manifest.Ref{Group: manifest.CRDKind.Group, Kind: manifest.CRDKind.Kind, Name: crd.Name})
	})
	if err != nil {
		return group, fmt.Errorf("listing the CRDs that %s registered: %w", o.Row, err)
	}
	return group, nil
}
