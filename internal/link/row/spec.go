package row

import (
	"cmp"
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/readiness"
)

// Spec is what a user asks of a row.
type Spec struct {
	Objects []manifest.Object `json:"-"`
	// Namespace is for objects that name none, and is created if missing. Empty means that of the context.
	Namespace     string       `json:"namespace,omitempty"`
	Kinds         []string     `json:"kinds,omitempty"`
	Selectors     []labels.Set `json:"selectors,omitempty"`
	PodNamespaces []string     `json:"podNamespaces,omitempty"`
	Attach        []string     `json:"attach,omitempty"`
	Ready         string       `json:"ready,omitempty"`
	Failed        string       `json:"failed,omitempty"`
	Names         Names        `json:"-"`
}

// Names holds what a front end calls the fields of a Spec, for use in messages.
type Names struct {
	Namespace, Kinds, Selectors, PodNamespaces, Attach, Ready, Failed string
	// Reapply says how to have the objects applied again.
	Reapply string
}

func (s Spec) names() Names {
	return cmp.Or(s.Names, Names{
		Namespace: "namespace", Kinds: "kinds", Selectors: "pod selectors", PodNamespaces: "pod namespaces", Attach: "attached objects",
		Ready: "`ready`", Failed: "`failed`", Reapply: "apply it again",
	})
}

// Validate finds every mistake that can be found without a cluster.
func (s Spec) Validate() error {
	_, err := s.parse()
	return err
}

// Judge compiles the spec's expressions.
func (s Spec) Judge() (*readiness.Judge, error) {
	return readiness.NewJudge(s.names().Ready, s.Ready, s.names().Failed, s.Failed)
}

// Refs names the objects as they are written.
func (s Spec) Refs() []manifest.Ref {
	refs := make([]manifest.Ref, len(s.Objects))
	for i, obj := range s.Objects {
		refs[i] = manifest.RefOf(obj.Unstructured)
	}
	return refs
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
	objects     []manifest.Object
	kinds       []kinds.Name
	attachments []kinds.Object
	judge       *readiness.Judge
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
	for _, selector := range s.Selectors {
		if len(selector) == 0 {
			return p, fmt.Errorf("%s: an empty selector would match every pod; give it a label", names.Selectors)
		}
		if _, err := labels.ValidatedSelectorFromSet(selector); err != nil {
			return p, fmt.Errorf("%s: %w", names.Selectors, err)
		}
	}
	for _, text := range s.Kinds {
		name, err := kinds.Parse(text)
		if err == nil && name.AnyGroup {
			err = fmt.Errorf("%q names no group; write Kind.group or plural.group, as in Kafka.kafka.strimzi.io", text)
		}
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
	p.judge, err = s.Judge()
	if err != nil {
		return p, err
	}
	if s.Ready+s.Failed != "" && len(s.Attach)+len(manifest.Custom(s.Refs())) == 0 {
		return p, s.nothingToJudge()
	}
	p.objects, err = distinct(s.Objects, s.Namespace)
	return p, err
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
	first := map[manifest.Ref]manifest.Object{}
	for _, obj := range objects {
		ref := manifest.RefOf(obj.Unstructured)
		if ref.Name == "" {
			return nil, fmt.Errorf("%s: the %s has no metadata.name; give it one, since generateName cannot be applied twice", obj.Origin, ref.Kind)
		}
		if problems := content.IsPathSegmentName(ref.Name); len(problems) > 0 {
			return nil, fmt.Errorf("%s: the name of %s %s; rename it", obj.Origin, ref, problems[0])
		}
		if ref.Namespace == "" {
			ref.Namespace = namespace
		} else if err := checkNamespace(ref.Namespace); err != nil {
			return nil, fmt.Errorf("%s: %w", obj.Origin, err)
		}
		earlier, repeated := first[ref]
		if repeated && !reflect.DeepEqual(earlier.Object, obj.Object) {
			return nil, fmt.Errorf("%s: %s is also at %s, with other content; remove one", obj.Origin, ref, earlier.Origin)
		}
		if !repeated {
			first[ref] = obj
			kept = append(kept, obj)
		}
	}
	return kept, nil
}
