package row

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/apply"
	"github.com/crdlink/crdlink/internal/link/hooks"
	"github.com/crdlink/crdlink/internal/link/linkkind"
	"github.com/crdlink/crdlink/internal/link/overrides"
)

const simulatedContext = "crdlink-sandbox"

// desired is what a row asks for. It never changes.
type desired struct {
	// spec is without its objects, which are kept in smaller form.
	spec Spec
	// namespace is for objects that name none.
	namespace string
	readOnly  bool
	// required holds the kinds that the user listed, and kinds those and the objects' too, once each.
	required, kinds []kinds.Name
	objects         []*declaration
	// positions holds those of the objects of each kind.
	positions map[kinds.Name][]int
	// crds holds the positions of the CRDs among the objects.
	crds []int
	// guardWave is that of the webhooks for the row's own kinds.
	guardWave apply.Wave
	linkKinds linkkind.Set
	judges    *overrides.Judges
	// simulated is set in a sandbox that runs no containers.
	simulated, thorough bool
	runsOnHost          func(group string) bool
}

// declaration is one of a row's objects, as it was asked for.
type declaration struct {
	// written has the namespace that the object gets if its kind is namespaced.
	written manifest.Ref
	name    kinds.Name
	origin  manifest.Origin
	wave    apply.Wave
	// request is nil for an object that is only judged.
	request *apply.Request
	// guard is applied first, for a webhook configuration that covers the row's own kinds and others too.
	guard     *apply.Request
	overrides overrides.Options
	// sharesHook is set if a hook of the same name may run after the object has been applied.
	sharesHook bool
	// onHost is set for a workload whose processes are judged in its place.
	onHost bool
	// definition is set for a CRD.
	definition kinds.Definition
}

// newDesired prepares each object, with marks as its annotations.
func newDesired(spec Spec, parsed parsed, namespace string, options Options, marks map[string]string) (*desired, error) {
	readOnly := options.Observe
	ownGroups := spec.ownGroups()
	spec.Objects = nil
	d := &desired{spec: spec, namespace: namespace, readOnly: readOnly, required: parsed.kinds, kinds: slices.Clone(parsed.kinds)}
	d.positions = map[kinds.Name][]int{}
	d.linkKinds = options.LinkKinds
	d.judges = parsed.judges
	d.simulated = options.Context == simulatedContext
	d.runsOnHost = options.RunsOnHost
	d.thorough = options.Thorough
	// A webhook that nothing answers yet would refuse the custom resources of a hook.
	if parsed.chart.HasPreHooks() {
		d.guardWave = apply.Roles
	}
	for i, obj := range parsed.chart.Plain {
		declared := d.add(manifest.RefOf(obj.Unstructured), kinds.Of(obj.GroupVersionKind()))
		declared.origin = obj.Origin
		declared.onHost = slices.Contains(spec.OnHost, declared.written)
		if readOnly {
			continue
		}
		if err := d.prepare(declared, obj.Unstructured, marks, spec.Overrides.Applying(parsed.targets[i]), ownGroups); err != nil {
			return nil, fmt.Errorf("%s: %w", obj.Origin, err)
		}
		declared.sharesHook = slices.ContainsFunc(parsed.chart.Hooks, func(hook hooks.Hook) bool {
			return hook.RunsAfterApply() && manifest.Qualify([]manifest.Ref{hook.Ref()}, namespace)[0] == declared.written
		})
		if declared.written.GroupKind() == manifest.CRDKind {
			declared.definition = kinds.DefinitionOf(obj.Unstructured)
			d.crds = append(d.crds, i)
		}
	}
	for _, attached := range parsed.attachments {
		d.add(manifest.Ref{Group: attached.Kind.Group, Kind: attached.Kind.Kind, Name: attached.Name}, attached.Kind)
	}
	for i, declared := range d.objects {
		declared.overrides = spec.Overrides.For(parsed.targets[i])
	}
	return d, nil
}

func (d *desired) prepare(declared *declaration, obj *unstructured.Unstructured, marks map[string]string, options apply.Options, ownGroups sets.Set[string]) error {
	request, err := apply.Prepare(obj, marks, options)
	declared.request = &request
	declared.wave = apply.WaveOf(obj, ownGroups)
	if declared.wave == apply.Guards {
		declared.wave = d.guardWave
	} else if guarded := apply.GuardedGroups(obj, ownGroups); len(guarded) > 0 {
		declared.guard = new(request)
		declared.guard.OnlyGroups = guarded
	}
	return err
}

func (d *desired) add(ref manifest.Ref, name kinds.Name) *declaration {
	ref.Namespace = cmp.Or(ref.Namespace, d.namespace)
	declared := &declaration{written: ref, name: name}
	d.positions[name] = append(d.positions[name], len(d.objects))
	d.objects = append(d.objects, declared)
	if !slices.Contains(d.kinds, name) {
		d.kinds = append(d.kinds, name)
	}
	return declared
}

// crdOf returns the position of the row's own CRD for a kind, or -1.
func (d *desired) crdOf(name kinds.Name) int {
	for _, i := range d.crds {
		if !name.AnyGroup && d.objects[i].definition.Defines(name) {
			return i
		}
	}
	return -1
}
