package row

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/apply"
	"github.com/crdlink/crdlink/internal/link/hooks"
	"github.com/crdlink/crdlink/internal/link/overrides"
	"github.com/crdlink/crdlink/internal/link/ports"
)

// targets describes objects, and then attached ones, to the keys of overrides.
func (s Spec) targets(objects []manifest.Object, attachments []kinds.Object) []overrides.Target {
	definitions := s.Definitions()
	var targets []overrides.Target
	for _, obj := range objects {
		targets = append(targets, overrides.TargetOf(obj.Unstructured, definitions))
	}
	for _, attached := range attachments {
		targets = append(targets, overrides.Target{Ref: manifest.Ref{Group: attached.Kind.Group, Kind: attached.Kind.Kind, Name: attached.Name}})
	}
	return targets
}

// checkOverrides also compiles every expression, the row's own first.
func (s Spec) checkOverrides(judges *overrides.Judges, targets []overrides.Target) error {
	if _, err := judges.For(overrides.Options{}, false); err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(s.Overrides)) {
		if _, err := judges.For(s.Overrides[key], false); err != nil {
			return fmt.Errorf("%s: %q: %w", s.names().Overrides, key, err)
		}
	}
	if err := s.Overrides.Check(targets); err != nil {
		return fmt.Errorf("%s: %w", s.names().Overrides, err)
	}
	return nil
}

// overrideHooks tells each hook what the rest of the spec says of it.
func (s Spec) overrideHooks(chart hooks.Chart) error {
	plain := sets.New(manifest.Qualify(manifest.Refs(chart.Plain), s.Namespace)...)
	definitions := s.Definitions()
	for i := range chart.Hooks {
		hook := &chart.Hooks[i]
		target := overrides.TargetOf(hook.Object, definitions)
		hook.Overrides = s.Overrides.For(target)
		hook.Overrides.Replace = new(s.Overrides.Applying(target).Replace)
		hook.Shared = plain.HasAny(manifest.Qualify([]manifest.Ref{target.Ref}, s.Namespace)...)
		if !hook.Shared && len(s.Overrides.Forwards(target)) > 0 {
			return fmt.Errorf("%s: port_forwards: %s is a hook; name a Service or a workload that stays", s.names().Overrides, target.Ref)
		}
	}
	return nil
}

// Forward is a port-forward to the pods of one of a row's objects.
type Forward struct {
	ports.Forward
	// Position is for State.Object.
	Position int
}

// Forwards returns those that the overrides ask for.
func (s Spec) Forwards() ([]Forward, error) {
	if len(s.Overrides) == 0 {
		return nil, nil
	}
	p, err := s.parse()
	var forwards []Forward
	for i, target := range p.targets {
		for _, forward := range s.Overrides.Forwards(target) {
			forwards = append(forwards, Forward{forward, i})
		}
	}
	return forwards, err
}

// Webhooks returns the configurations that the row declares for the API groups of its own CRDs, by group.
func (s Spec) Webhooks() map[string][]manifest.Ref {
	own := s.ownGroups()
	guards := map[string][]manifest.Ref{}
	for _, obj := range hooks.Split(s.Objects).Plain {
		for group := range apply.GuardedGroups(obj.Unstructured, own) {
			guards[group] = append(guards[group], manifest.RefOf(obj.Unstructured))
		}
	}
	return guards
}

func (s Spec) ownGroups() sets.Set[string] {
	groups := sets.New[string]()
	for _, definition := range s.Definitions() {
		groups.Insert(definition.Group)
	}
	return groups
}
