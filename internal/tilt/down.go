package tilt

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/crdlink/crdlink/internal/cluster"
	"github.com/crdlink/crdlink/internal/kinds"
	"github.com/crdlink/crdlink/internal/manifest"
	"github.com/crdlink/crdlink/internal/row"
	"github.com/crdlink/crdlink/internal/teardown"
)

// defaultPatience is how long a finalizer gets in a row that sets no timeout.
const defaultPatience = time.Minute

// Down deletes the rows' objects, and drains the native resources' custom resources, while every operator still runs.
// It runs during the Tiltfile's load: `tilt down` ignores local resources, and deletes its own without waiting.
// If it cannot learn the plan, it deletes nothing and says why on refusal; the rows then go one by one, through DeferDown.
// A failure is written there too, so that the Tiltfile can fail with the cause as its last words.
func Down(ctx context.Context, in io.Reader, refusal, out io.Writer) error {
	err := down(ctx, in, refusal, out)
	if err != nil {
		_, err = fmt.Fprintln(refusal, "crdlink:", err)
	}
	return err
}

func down(ctx context.Context, in io.Reader, refusal, out io.Writer) error {
	c, err := readCall(in)
	if err != nil {
		return err
	}
	d, err := newDeparture(c.Tilt, out)
	if err != nil {
		return err
	}
	// The first look spares a Tiltfile the side effects of being loaded as if it were going up.
	var evaluated evaluation
	file := branchesOnDown([]string{c.Tilt.Tiltfile})
	if file == "" {
		if evaluated, err = evaluate(ctx, c.Tilt); err != nil {
			return err
		}
		file = branchesOnDown(evaluated.ConfigFiles)
	}
	if file != "" {
		_, err := fmt.Fprintf(refusal, "warning: %s tests config.tilt_subcommand for 'down', so crdlink cannot tell beforehand what goes. "+
			"Rows are deleted after Tilt's own resources, whose finalizers are not awaited, and no host controller is started.\n", file)
		return err
	}
	if err := evaluated.divide(d); err != nil {
		return err
	}
	return d.run(ctx)
}

// departure is a teardown under `tilt down`.
type departure struct {
	session     Session
	client      *cluster.Client
	plan        teardown.Plan
	leavers     []teardown.Leaver
	neighbours  teardown.Neighbours
	controllers []hostCommand
	// registered holds the rows whose operators made CRDs that go too.
	registered []outline
	out        io.Writer
}

// newDeparture reads the kubeconfig at once: Tilt's copy of it is at a path that every `tilt down` on the machine writes.
func newDeparture(tilt invocation, out io.Writer) (*departure, error) {
	session, log := tilt.session(), lineWriter(out)
	client, err := session.cluster(log)
	return &departure{session: session, client: client, out: out, plan: teardown.Plan{CRDs: true, Namespaces: parseCommandLine(tilt.Argv).deleteNamespaces, Log: log}}, err
}

func (d *departure) add(o outline, needs []string) {
	declared := o.inventory(d.session)
	d.leavers = append(d.leavers, teardown.Leaver{Inventory: declared, Needs: needs, Attached: o.Attach})
	d.plan.Claims.AddKept(manifest.Qualify(o.Kept, declared.Owner.Namespace))
	if o.Registers != "" {
		d.registered = append(d.registered, o)
	}
	if o.Timeout != nil {
		d.plan.Patience = max(d.plan.Patience, *o.Timeout)
	}
}

func (d *departure) run(ctx context.Context) error {
	for _, o := range d.registered {
		group := teardown.Group{Name: o.Row, Unmarked: true}
		if _, err := d.client.List(ctx, cluster.Query{Resource: cluster.CRDs, Labels: o.Registers, MetadataOnly: true}, func(crd cluster.Item) {
			group.Objects = append(group.Objects, manifest.Ref{Group: manifest.CRDKind.Group, Kind: manifest.CRDKind.Kind, Name: crd.Name})
		}); err != nil {
			return fmt.Errorf("listing the CRDs that %s registered: %w", o.Row, err)
		}
		d.plan.Groups = append(d.plan.Groups, group)
	}
	var stops []func()
	// A controller that outlived its CRDs would fill the log with errors.
	d.plan.Drained = sync.OnceFunc(func() {
		for _, stop := range slices.Backward(stops) {
			stop()
		}
	})
	defer d.plan.Drained()
	for _, controller := range d.controllers {
		stop, err := controller.start(ctx, d.out)
		if err != nil {
			return err
		}
		stops = append(stops, stop)
	}
	d.plan.Patience = cmp.Or(d.plan.Patience, defaultPatience)
	return teardown.Rows(ctx, d.client, kinds.NewCatalog(ctx, d.client, func() {}), d.leavers, d.neighbours, d.plan)
}

// divide sorts the Tiltfile's resources into those that go and those that stay.
func (e evaluation) divide(d *departure) error {
	d.neighbours = teardown.Neighbours{Complete: true, Others: map[string][]manifest.Ref{}}
	outlines, err := e.outlines()
	if err != nil {
		return err
	}
	for _, resource := range e.Manifests {
		objects, err := manifest.Read("resource "+resource.Name, []byte(resource.DeployTarget.YAML))
		if err != nil {
			return err
		}
		native := manifest.Qualify(row.Spec{Objects: objects}.Refs(), d.session.Namespace)
		goes := slices.Contains(e.EnabledManifests, resource.Name)
		o, isRow := outlines[resource.Name]
		needs := slices.Concat(resource.ResourceDependencies, providers(outlines, slices.Concat(native, o.Refs)))
		d.controllers = append(d.controllers, o.DrainWith...)
		switch {
		case isRow && goes:
			d.add(o, needs)
		case isRow:
			d.neighbours.Rows = append(d.neighbours.Rows, o.inventory(d.session))
		case goes:
			d.plan.Claims.AddKept(manifest.Qualify(teardown.Kept(objects), d.session.Namespace))
			d.plan.Groups = append(d.plan.Groups, teardown.Group{Name: resource.Name, Objects: manifest.Custom(native), Needs: needs, Unmarked: true})
		default:
			d.neighbours.Others[resource.Name] = native
		}
	}
	return nil
}

func (e evaluation) outlines() (map[string]outline, error) {
	outlines := map[string]outline{}
	for _, objects := range e.ObjectSet {
		for _, stored := range objects {
			if stored.Metadata.Labels[roleLabel] == roleOutline {
				o, err := stored.outline()
				if err != nil {
					return nil, err
				}
				outlines[o.Row] = o
			}
		}
	}
	return outlines, nil
}

// providers names the rows that define the kinds of refs: a dependency that nobody has to write down.
func providers(outlines map[string]outline, refs []manifest.Ref) []string {
	var names []string
	for name, o := range outlines {
		if slices.ContainsFunc(o.Definitions, func(definition kinds.Definition) bool {
			return slices.ContainsFunc(refs, func(ref manifest.Ref) bool { return ref.Group == definition.Group && ref.Kind == definition.Kind })
		}) {
			names = append(names, name)
		}
	}
	return names
}

// deferredRow is what DeferDown leaves for DownRow.
type deferredRow struct {
	Tilt invocation
	Row  outline
}

// DeferDown answers a call of k8s_link with a command that deletes that row alone, for Tilt to run if and when it sees fit.
func DeferDown(in io.Reader, out io.Writer) error {
	return answer(in, out, func(c call) (reply, error) {
		d, err := parseArguments(c.Row, c.Arguments)
		if err != nil {
			return reply{}, err
		}
		self, selfErr := os.Executable()
		path, pathErr := c.Tilt.session().runtimePath(c.Row, ".down")
		saved, err := json.Marshal(deferredRow{c.Tilt, d.outline(d.Spec)})
		if err := cmp.Or(selfErr, pathErr, err); err != nil {
			return reply{}, err
		}
		return reply{Cmd: []string{self, "tilt", "down-row", path}}, os.WriteFile(path, saved, 0o600)
	})
}

// DownRow deletes the row that DeferDown saved at path.
func DownRow(ctx context.Context, path string, out io.Writer) error {
	var deferred deferredRow
	saved, err := os.ReadFile(path)
	if err := cmp.Or(err, os.Remove(path), json.Unmarshal(saved, &deferred)); err != nil {
		return err
	}
	d, err := newDeparture(deferred.Tilt, out)
	if err != nil {
		return err
	}
	d.add(deferred.Row, nil)
	return d.run(ctx)
}
