package row

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/hooks"
	"github.com/crdlink/crdlink/internal/link/keep"
	"github.com/crdlink/crdlink/internal/link/overrides"
	"github.com/crdlink/crdlink/internal/link/pods"
	"github.com/crdlink/crdlink/internal/link/readiness"
)

// Spec is what a user asks of a row.
type Spec struct {
	Objects []manifest.Object `json:"-"`
	// Namespace is for objects that name none, and is created if missing. Empty means that of the context.
	Namespace     string        `json:"namespace,omitempty"`
	Kinds         []string      `json:"kinds,omitempty"`
	Selectors     []labels.Set  `json:"selectors,omitempty"`
	IgnorePods    []labels.Set  `json:"ignorePods,omitempty"`
	PodNamespaces []string      `json:"podNamespaces,omitempty"`
	Attach        []string      `json:"attach,omitempty"`
	Ready         string        `json:"ready,omitempty"`
	Failed        string        `json:"failed,omitempty"`
	Overrides     overrides.Set `json:"overrides,omitempty"`
	// OnHost names, with their namespaces, the workloads that run on this machine. Neither they nor their pods are judged.
	OnHost []manifest.Ref `json:"onHost,omitempty"`
	Names  Names          `json:"-"`
}

// Names holds what a front end calls the fields of a Spec, for use in messages.
type Names struct {
	Namespace, Kinds, Selectors, IgnorePods, PodNamespaces, Attach, Ready, Failed, Overrides string
	// Reapply says how to have the objects applied again.
	Reapply string
	// Override words one option for one object.
	Override func(ref manifest.Ref, option, value string) string
}

func (s Spec) names() Names {
	if s.Names.Override != nil {
		return s.Names
	}
	return Names{
		Namespace: "namespace", Kinds: "kinds", Selectors: "pod selectors", IgnorePods: "ignore_pods", PodNamespaces: "pod namespaces", Attach: "attached objects",
		Ready: "`ready`", Failed: "`failed`", Overrides: "overrides", Reapply: "apply it again", Override: overrides.InStarlark,
	}
}

// Validate finds every mistake that can be found without a cluster.
func (s Spec) Validate() error {
	_, err := s.parse()
	return err
}

func (s Spec) judges() *overrides.Judges {
	return &overrides.Judges{Row: readiness.Settings{Ready: s.Ready, Failed: s.Failed, ReadyName: s.names().Ready, FailedName: s.names().Failed}}
}

// JudgeSaved judges the spec's objects as they are written, with no cluster.
func (s Spec) JudgeSaved(ctx context.Context) ([]Item, error) {
	judges := s.judges()
	targets := s.targets(s.Objects, nil)
	if err := s.checkOverrides(judges, targets); err != nil {
		return nil, err
	}
	items := make([]Item, len(s.Objects))
	for i, obj := range s.Objects {
		options := s.Overrides.For(targets[i])
		judge, err := judges.For(options, manifest.BuiltIn(targets[i].Group))
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		result := readiness.Result{Verdict: readiness.Ready, Message: notAwaited}
		if options.Awaited() {
			result = judge.Object(obj.Unstructured, nil)
		}
		items[i] = Item{Subject: targets[i].String(), Ref: targets[i].Ref, APIVersion: obj.GetAPIVersion()}.with(result.Verdict, result.Message)
	}
	return items, nil
}

// Refs names all that the row may create, as it is written.
func (s Spec) Refs() []manifest.Ref { return hooks.Split(s.Objects).Refs() }

// KindNames returns those of the row's objects, the attached ones too.
func (s Spec) KindNames() []kinds.Name {
	names := sets.New[kinds.Name]()
	for _, obj := range s.Objects {
		names.Insert(kinds.Of(obj.GroupVersionKind()))
	}
	for _, text := range slices.Concat(s.Attach, s.Kinds) {
		kind, _, _ := strings.Cut(text, "/")
		name, _ := kinds.Parse(kind) // New reports a bad one
		names.Insert(name)
	}
	return names.UnsortedList()
}

// Definitions returns what the row's own CRDs define.
func (s Spec) Definitions() []kinds.Definition {
	var definitions []kinds.Definition
	for _, obj := range s.Objects {
		if obj.GroupVersionKind().GroupKind() == manifest.CRDKind {
			definitions = append(definitions, kinds.DefinitionOf(obj.Unstructured))
		}
	}
	return definitions
}

func (s Spec) nothingToJudge() error {
	return fmt.Errorf("%s and %s judge only custom resources, and there are none; remove them", s.names().Ready, s.names().Failed)
}

// parsed is a spec with its texts understood.
type parsed struct {
	chart hooks.Chart
	// targets holds the plain objects, and then the attached ones. These are the positions of a row's objects.
	targets     []overrides.Target
	kinds       []kinds.Name
	attachments []kinds.Object
	judges      *overrides.Judges
}

func (s Spec) parse() (p parsed, err error) {
	names := s.names()
	if s.Namespace != "" {
		if err := checkNamespace(s.Namespace); err != nil {
			return p, fmt.Errorf("%s: %w", names.Namespace, err)
		}
	}
	for _, namespace := range s.PodNamespaces {
		if err := checkNamespace(namespace); err != nil {
			return p, fmt.Errorf("%s: %w", names.PodNamespaces, err)
		}
	}
	if err := pods.CheckSelectors(s.Selectors); err != nil {
		return p, fmt.Errorf("%s: %w", names.Selectors, err)
	}
	if err := pods.CheckSelectors(s.IgnorePods); err != nil {
		return p, fmt.Errorf("%s: %w", names.IgnorePods, err)
	}
	for _, text := range s.Kinds {
		name, err := kinds.ParseQualified(text)
		if err != nil {
			return p, fmt.Errorf("%s: %w", names.Kinds, err)
		}
		p.kinds = append(p.kinds, name)
	}
	for _, text := range s.Attach {
		attached, err := kinds.ParseObject(text)
		if err != nil {
			return p, fmt.Errorf("%s: %w", names.Attach, err)
		}
		p.attachments = append(p.attachments, attached)
	}
	objects, err := distinct(s.Objects, s.Namespace)
	if err != nil {
		return p, err
	}
	p.judges = s.judges()
	if err := s.checkOverrides(p.judges, s.targets(objects, p.attachments)); err != nil {
		return p, err
	}
	if s.Ready+s.Failed != "" && len(s.Attach)+len(manifest.Custom(s.Refs())) == 0 {
		return p, s.nothingToJudge()
	}
	p.chart = hooks.Split(objects)
	p.targets = s.targets(p.chart.Plain, p.attachments)
	return p, s.overrideHooks(p.chart)
}

func checkNamespace(name string) error {
	if len(validation.IsDNS1123Label(name)) > 0 {
		return fmt.Errorf("%q cannot name a namespace; use up to 63 lower-case letters, digits and dashes", name)
	}
	return nil
}

// distinct drops exact repeats, and refuses objects that cannot be applied or that contradict each other.
func distinct(objects []manifest.Object, namespace string) ([]manifest.Object, error) {
	var kept []manifest.Object
	// A hook may have the name of a plain object, or of a hook of other events.
	type identity struct {
		manifest.Ref
		events string
	}
	first := map[identity]manifest.Object{}
	for _, obj := range objects {
		ref := manifest.RefOf(obj.Unstructured)
		if ref.Name == "" {
			return nil, fmt.Errorf("%s: the %s has no metadata.name; give it one, or a generateName", obj.Origin, ref.Kind)
		}
		if problems := content.IsPathSegmentName(ref.Name); len(problems) > 0 {
			return nil, fmt.Errorf("%s: the name of %s %s; rename it", obj.Origin, ref, problems[0])
		}
		if ref.Namespace == "" {
			ref.Namespace = namespace
		} else if err := checkNamespace(ref.Namespace); err != nil {
			return nil, fmt.Errorf("%s: %w", obj.Origin, err)
		}
		id := identity{Ref: ref}
		if hooks.IsHook(obj.Unstructured) {
			id.events = obj.GetAnnotations()[keep.HookAnnotation]
		}
		earlier, repeated := first[id]
		if repeated && !reflect.DeepEqual(earlier.Object, obj.Object) {
			return nil, fmt.Errorf("%s: %s is also at %s, with other content; remove one", obj.Origin, ref, earlier.Origin)
		}
		if !repeated {
			first[id] = obj
			kept = append(kept, obj)
		}
	}
	return kept, nil
}
