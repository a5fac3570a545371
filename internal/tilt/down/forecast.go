package down

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/teardown/plan"
	"github.com/crdlink/crdlink/internal/tilt"
	"github.com/crdlink/crdlink/internal/tilt/api"
	"github.com/crdlink/crdlink/internal/tilt/load"
)

// forecast is what nested loads say of the rest of a Tiltfile. No row is deleted on its word alone.
type forecast struct {
	// OnlyRows is set if Tilt has nothing of its own to delete, so that no operator can go before the rows do.
	OnlyRows bool
	// DrainAfter holds the IDs of the rows whose calls come before the early drain.
	DrainAfter []string
	// Enabled holds the rows that may be drained early. Nil stands for all.
	Enabled sets.Set[string]
	// AtEachCall is set if nothing tells which call is the last, so that each row is drained at its own.
	AtEachCall bool
	// Groups holds Tilt's own resources that go, with the custom resources that take part in the early drain.
	Groups []plan.Group
	Keep   []plan.KeepRequest
	// Rows holds the rows of the evaluation, which may include some that `tilt down` leaves out.
	Rows []load.Outline
	// Staying holds the objects of Tilt's own resources that do not go, by resource.
	Staying map[string][]manifest.Ref
	// Cascades holds the CRDs and namespaces that Tilt itself is certain to delete.
	Cascades []cascade `json:"-"`
	// Complete is set if no row can be missing from Rows.
	Complete bool
}

// foresee loads the Tiltfile again, no more often than it must. Whatever it cannot learn draws a warning, and is left to Tilt's order.
func foresee(ctx context.Context, run tilt.Invocation) (f forecast, warning string) {
	const unawaited = ", so finalizers are not awaited before Tilt deletes what k8s_yaml applied"
	used := usageOf(run.Tiltfile, nil, run.Extension)
	var evaluated *evaluation
	evaluateOnce := func() (err error) {
		evaluated, err = evaluate(ctx, run)
		if err == nil {
			used = usageOf(run.Tiltfile, evaluated.ConfigFiles, run.Extension)
		}
		return err
	}
	// A Tiltfile that can tell is spared the side effects of being loaded as if it were going up, where it can be.
	if used.tellsDown == "" || used.loadsMore || len(tilt.ParseCommandLine(run.Argv).Arguments) > 0 {
		if err := evaluateOnce(); err != nil {
			return f, err.Error() + unawaited
		}
	}
	if evaluated != nil {
		var err error
		f, err = evaluated.forecast(run.Namespace, used, nil)
		if err != nil {
			return forecast{}, err.Error() + unawaited
		}
		if f.OnlyRows {
			return f, ""
		}
	}
	if used.selectsOnDown != "" {
		return f, fmt.Sprintf("%s chooses the enabled resources, and %s can tell that this is tilt down%s", used.selectsOnDown, used.tellsDown, unawaited)
	}
	const nativeUnawaited = "the finalizers of custom resources in k8s_yaml are not awaited before Tilt deletes its own objects; move those to k8s_link"
	if used.hasDownHook != "" {
		f.AtEachCall = true
		return f, used.hasDownHook + " may run a command only under tilt down, so it is not loaded that way again. " +
			"Rows whose operators may be in k8s_yaml are drained in the order of the Tiltfile, and " + nativeUnawaited
	}
	listed, err := listDown(ctx, run)
	if err != nil {
		return f, err.Error() + unawaited
	}
	if used.tellsDown != "" && needsEvaluation(ctx, run, listed) {
		if used.actsOnDown != "" {
			warning = used.actsOnDown + " may declare other YAML under tilt down, so " + nativeUnawaited
		} else if evaluated == nil && evaluateOnce() != nil {
			warning = "the Tiltfile does not load under `tilt alpha tiltfile-result`, so " + nativeUnawaited
		}
	}
	if evaluated == nil {
		return forecast{DrainAfter: sets.List(listed.rows)}, warning
	}
	f, err = evaluated.forecast(run.Namespace, used, &listed)
	if err != nil {
		return forecast{}, err.Error() + unawaited
	}
	return f, warning
}

// needsEvaluation reports whether Tilt is to delete custom resources, or something that takes other objects along.
func needsEvaluation(ctx context.Context, run tilt.Invocation, listed listing) bool {
	client, err := run.Session().Cluster(func(string) {})
	if err != nil {
		return false
	}
	catalog := kinds.NewCatalog(ctx, client, func() {})
	for ref := range listed.objects {
		if ref.Kind == manifest.CRDKind.Kind || ref.Kind == manifest.NamespaceKind.Kind && tilt.ParseCommandLine(run.Argv).DeleteNamespaces {
			return true
		}
		kind, err := catalog.Resolve(ctx, kinds.Name{Kind: ref.Kind, Exact: true, AnyGroup: true})
		if errors.As(err, new(*kinds.AmbiguousError)) || err == nil && !manifest.BuiltIn(kind.Group) {
			return true
		}
	}
	return false
}

// forecast sorts the resources into those that go and those that stay. Only what listed confirms is drained early; without it, nothing is.
func (e *evaluation) forecast(namespace string, used usage, listed *listing) (forecast, error) {
	outlines, err := e.outlines()
	if err != nil {
		return forecast{}, err
	}
	f := forecast{OnlyRows: used.tellsDown == "" && used.setsTimeout == "", Complete: used.tellsDown == "", Staying: map[string][]manifest.Ref{}}
	buildsImages := sets.New[string]()
	for _, o := range outlines {
		f.Rows = append(f.Rows, o)
		buildsImages.Insert(load.ImagesRow(o.Row))
	}
	for _, resource := range e.Manifests {
		enabled := slices.Contains(e.EnabledManifests, resource.Name)
		if _, isRow := outlines[resource.Name]; isRow {
			continue
		}
		if enabled && (resource.DeployTarget.YAML != "" || resource.DeployTarget.DeleteCmd != nil) && !buildsImages.Has(resource.Name) {
			f.OnlyRows = false
		}
		if err := f.addNative(resource, enabled, namespace, used, listed); err != nil {
			return forecast{}, err
		}
	}
	f.Enabled = sets.New(e.EnabledManifests...)
	if listed != nil {
		f.DrainAfter = sets.List(listed.rows)
	}
	return f, nil
}

// unseenOrder warns of a dependency that leads through a resource which no load has described.
func (f *forecast) unseenOrder(declared downRow) string {
	for _, needed := range declared.Needs {
		if f.Enabled == nil && len(f.DrainAfter) > 0 && !slices.Contains(f.DrainAfter, api.RowID(needed)) && needed != load.ImagesRow(declared.Outline.Row) {
			return fmt.Sprintf("the Tiltfile tests for tilt down, so what %s depends on is not known; if that includes a row, add it to the resource_deps of %s too", needed, declared.Outline.Row)
		}
	}
	return ""
}

func (f *forecast) enables(row string) bool { return f.Enabled == nil || f.Enabled.Has(row) }

func (f *forecast) addNative(resource evaluatedResource, enabled bool, namespace string, used usage, listed *listing) error {
	objects, err := manifest.Read("resource "+resource.Name, []byte(resource.DeployTarget.YAML))
	if err != nil {
		return err
	}
	var going, staying []manifest.Ref
	for _, ref := range manifest.Refs(objects) {
		if enabled && (listed == nil || listed.has(ref)) {
			going = append(going, ref)
		} else {
			staying = append(staying, ref)
		}
	}
	f.Staying[resource.Name] = manifest.Qualify(staying, namespace)
	f.Keep = append(f.Keep, plan.KeepRequests(objects)...)
	group := plan.Group{Name: resource.Name, Needs: resource.ResourceDependencies, Unmarked: true}
	// The listing has no annotations, so it cannot show one that the Tiltfile adds only on the way down.
	if listed != nil && used.actsOnDown == "" {
		group.Objects = manifest.Qualify(manifest.Custom(going), namespace)
	}
	if listed != nil && used.actsOnDown == "" {
		f.Cascades = append(f.Cascades, cascadesOf(objects, going)...)
	}
	if enabled {
		f.Groups = append(f.Groups, group)
	}
	return nil
}
