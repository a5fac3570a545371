package overrides

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/apply"
	"github.com/crdlink/crdlink/internal/link/keep"
	"github.com/crdlink/crdlink/internal/link/ports"
)

// maxListed bounds the objects that an error names.
const maxListed = 30

// Target is an object that a key may match. For an attached object, the kind is as the user wrote it.
type Target struct {
	manifest.Ref
	// Aliases are other names of its kind, as far as the row's own CRDs give them.
	Aliases []string
	// Prefix is its generateName, by which a key may name it.
	Prefix string
	// KeepPolicy is the annotation that asks for it to be kept, if any.
	KeepPolicy string
	// DeletesClaims is set for a StatefulSet whose claims go with it.
	DeletesClaims bool
}

// TargetOf describes an object, given the kinds that its row defines.
func TargetOf(obj *unstructured.Unstructured, definitions []kinds.Definition) Target {
	ref := manifest.RefOf(obj)
	target := Target{Ref: ref, Prefix: obj.GetGenerateName(), KeepPolicy: keep.Policy(ref.GroupKind(), obj.GetAnnotations())}
	for _, definition := range definitions {
		if definition.Group == ref.Group && definition.Kind == ref.Kind {
			target.Aliases = append([]string{definition.Plural}, definition.Aliases...)
		}
	}
	retention, _, _ := unstructured.NestedString(obj.Object, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted")
	target.DeletesClaims = ref.GroupKind() == manifest.StatefulSetKind && retention == "Delete"
	return target
}

// key is one of a set's, in lower case.
type key struct {
	text              string
	kind, group, name string
}

func parseKey(text string) key {
	k := key{text: text}
	if text != "*" {
		kind, name, _ := strings.Cut(strings.ToLower(text), "/")
		k.kind, k.group, _ = strings.Cut(kind, ".")
		k.name = name
	}
	return k
}

func (k key) specificity() (rank int) {
	for weight, part := range []string{k.kind, k.group, k.name} {
		if part != "" {
			rank += 1 << weight
		}
	}
	return rank
}

func (k key) matches(target Target) bool {
	if k.text == "*" {
		return true
	}
	sameKind := SameKind(k.kind, target.Kind) || slices.Contains(target.Aliases, k.kind)
	sameName := !strings.Contains(k.text, "/") || strings.EqualFold(k.name, target.Name) || target.Prefix != "" && strings.EqualFold(k.name, target.Prefix)
	return sameKind && sameName && (k.group == "" || k.group == target.Group)
}

// SameKind reports whether two names, each a kind or its plural in any letter case, are of one kind.
func SameKind(a, b string) bool {
	a, b = strings.ToLower(a), strings.ToLower(b)
	return a == b || slices.Contains(plurals(a), b) || slices.Contains(plurals(b), a)
}

// plurals guesses, since only a cluster knows, and a Tiltfile is loaded without one.
func plurals(kind string) []string {
	guess, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: kind})
	return []string{guess.Resource, kind + "s", kind + "es"}
}

// matching returns the keys that match, the most specific first.
func (s Set) matching(target Target) []key {
	var found []key
	for text := range s {
		if k := parseKey(text); k.matches(target) {
			found = append(found, k)
		}
	}
	slices.SortFunc(found, func(a, b key) int { return cmp.Or(b.specificity()-a.specificity(), cmp.Compare(a.text, b.text)) })
	return found
}

// For returns the options of one object. For each, the most specific key wins. Port-forwards are not inherited: see Forwards.
func (s Set) For(target Target) (options Options) {
	for _, k := range s.matching(target) {
		options = options.Or(s[k.text])
	}
	return options
}

// Applying returns what the options mean for applying an object. A Job is replaced unless they say otherwise.
func (s Set) Applying(target Target) apply.Options {
	stated := s.For(target)
	options := apply.Options{Replace: target.GroupKind() == manifest.JobKind, DropUnknown: stated.DropsUnknown(), Irreplaceable: target.whyIrreplaceable()}
	if stated.Replace != nil {
		options.Replace = *stated.Replace
	}
	namedSingly := slices.ContainsFunc(s.matching(target), func(k key) bool { return k.name != "" && s[k.text].Replace != nil })
	options.Replace = options.Replace && options.Irreplaceable == "" && (namedSingly || !target.holdsVolumes())
	return options
}

func (t Target) holdsVolumes() bool {
	return t.GroupKind() == manifest.ClaimKind || t.GroupKind() == schema.GroupKind{Kind: "PersistentVolume"} || t.DeletesClaims
}

func (t Target) whyIrreplaceable() string {
	switch {
	case t.GroupKind() == manifest.CRDKind, t.GroupKind() == manifest.NamespaceKind:
		return "all its objects would go with it"
	case t.KeepPolicy != "":
		return "it is annotated " + t.KeepPolicy
	}
	return ""
}

// Forwards returns the port-forwards of the keys that match an object.
func (s Set) Forwards(target Target) (forwards ports.Forwards) {
	for _, k := range s.matching(target) {
		forwards = append(forwards, s[k.text].PortForwards...)
	}
	return forwards
}

// Check refuses a key that matches nothing, or that asks for what its objects cannot have.
func (s Set) Check(targets []Target) error {
	for _, text := range slices.Sorted(maps.Keys(s)) {
		k := parseKey(text)
		matched := slices.DeleteFunc(slices.Clone(targets), func(target Target) bool { return !k.matches(target) })
		if len(matched) == 0 {
			return fmt.Errorf("%q matches nothing; a key is '*', a kind or kind/name, and the row has %s", text, listKeys(k, targets))
		}
		for _, target := range matched {
			if err := s.checkMatch(k, target, len(matched)); err != nil {
				return fmt.Errorf("%q: %w", text, err)
			}
		}
	}
	return nil
}

func (s Set) checkMatch(k key, target Target, matches int) error {
	options := s[k.text]
	// '*' passes over what must not be replaced, so that it is of use in an install with CRDs.
	replaces := options.Replace != nil && *options.Replace && k.text != "*"
	kind := target.GroupKind()
	switch {
	case replaces && target.whyIrreplaceable() != "":
		return fmt.Errorf("replace: %s is never replaced, since %s; delete it yourself if that is meant", target.Ref, target.whyIrreplaceable())
	case replaces && target.holdsVolumes() && k.name == "":
		return fmt.Errorf("replace: %s would lose its data, so name it singly, as %q", target.Ref, KeyOf(target.Ref))
	case len(options.PortForwards) == 0:
	case matches > 1:
		return fmt.Errorf("port_forwards: the key matches %d objects; name one, as in %q", matches, KeyOf(target.Ref))
	case target.Group != "" && manifest.BuiltIn(kind.Group) && !manifest.IsWorkload(kind), kind == manifest.SecretKind, kind.Kind == "ConfigMap":
		return fmt.Errorf("port_forwards: %s has no pods; name a Service, a workload or a custom resource", target.Ref)
	}
	options.PortForwards = nil
	for _, other := range s.matching(target) {
		theirs := s[other.text]
		theirs.PortForwards = nil
		if other.specificity() == k.specificity() && !reflect.DeepEqual(options.Or(theirs), theirs.Or(options)) {
			return fmt.Errorf("%q names the same objects, and contradicts it; remove one", other.text)
		}
	}
	return nil
}

// listKeys puts the objects of the key's own kind first.
func listKeys(k key, targets []Target) string {
	ofKind := parseKey(k.kind)
	var near, far []string
	for _, target := range targets {
		if ofKind.matches(target) {
			near = append(near, KeyOf(target.Ref))
		} else {
			far = append(far, KeyOf(target.Ref))
		}
	}
	keys := slices.Concat(sets.List(sets.New(near...)), sets.List(sets.New(far...)))
	if len(keys) > maxListed {
		keys = append(keys[:maxListed], fmt.Sprintf("and %d more", len(keys)-maxListed))
	}
	return cmp.Or(strings.Join(keys, ", "), "no objects")
}
