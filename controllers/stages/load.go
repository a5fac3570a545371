package stages

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	strictjson "sigs.k8s.io/json"

	"github.com/crdlink/crdlink/apis/kwok/v1alpha1"
	"github.com/crdlink/crdlink/controllers/stages/internal/language"
	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
	"github.com/crdlink/crdlink/internal/manifest"
)

// Set holds compiled Stages. The zero value holds none.
type Set struct {
	// Warnings name what was skipped, and what is valid but unlikely to be meant.
	Warnings []string

	stages []*language.Stage
}

// Load reads the Stages in files or folders, including those inside the values of a ConfigMap. The error names the
// file, line, Stage and field of every fault.
func Load(paths ...string) (Set, error) {
	var set Set
	var problems []error
	for _, path := range paths {
		before := len(set.stages)
		documents, err := manifest.ReadPath(path)
		if err == nil {
			err = set.add(documents)
		}
		if err == nil && len(set.stages) == before {
			err = fmt.Errorf("%s: no Stage found; expected documents of kind Stage in %s", path, v1alpha1.GroupVersion)
		}
		problems = append(problems, err)
	}
	if err := errors.Join(problems...); err != nil {
		return Set{}, err
	}
	return set, nil
}

func (s *Set) add(documents []manifest.Object) error {
	var problems []error
	for _, document := range documents {
		problems = append(problems, s.addDocument(document))
	}
	return errors.Join(problems...)
}

func (s *Set) addDocument(document manifest.Object) error {
	kind := document.GroupVersionKind()
	where := fmt.Sprintf("%s: %s %q", document.Origin, kind.Kind, document.GetName())
	switch {
	case kind == v1alpha1.GroupVersion.WithKind("Stage"):
		stage, err := compile(document.Object)
		if err != nil {
			return fmt.Errorf("%s: %w", where, err)
		}
		s.stages = append(s.stages, stage)
		for _, warning := range stage.Warnings {
			s.Warnings = append(s.Warnings, where+": "+warning)
		}
	case kind.Kind == "Stage":
		return fmt.Errorf("%s: apiVersion: %q is not supported; use %s", where, document.GetAPIVersion(), v1alpha1.GroupVersion)
	case strings.HasSuffix(kind.Group, v1alpha1.GroupVersion.Group):
		return fmt.Errorf("%s: this kind is not supported; of kwok's kinds only Stage is, so correct the kind or remove the document", where)
	case kind.Kind == "ConfigMap" && kind.Group == "":
		return s.addConfigMap(where, document)
	default:
		s.Warnings = append(s.Warnings, where+": skipped, because it is not a Stage")
	}
	return nil
}

var declaresStage = regexp.MustCompile(`\bkind["']?\s*:\s*["']?Stage\b`)

func (s *Set) addConfigMap(where string, configMap manifest.Object) error {
	data := objects.Map(configMap.Object, "data")
	var problems []error
	for _, key := range slices.Sorted(maps.Keys(data)) {
		if text := objects.String(data, key); declaresStage.MatchString(text) {
			documents, err := manifest.Read(where+": "+key, []byte(text))
			problems = append(problems, err, s.add(documents))
		}
	}
	if len(problems) == 0 {
		s.Warnings = append(s.Warnings, where+": skipped, because none of its values holds a Stage")
	}
	return errors.Join(problems...)
}

// compile decodes a Stage strictly and compiles it.
func compile(fields map[string]any) (*language.Stage, error) {
	data, err := json.Marshal(fields)
	if err != nil {
		return nil, err
	}
	var stage v1alpha1.Stage
	unknown, err := strictjson.UnmarshalStrict(data, &stage, strictjson.DisallowUnknownFields)
	if mismatch := (*json.UnmarshalTypeError)(nil); errors.As(err, &mismatch) {
		field := strings.Replace(mismatch.Field, ".Requirement.", ".", 1)
		return nil, fmt.Errorf("%s: expected %s, found %s", field, describeType(mismatch.Type), mismatch.Value)
	} else if err != nil {
		return nil, err
	}
	if len(unknown) > 0 {
		return nil, errors.New(strings.ReplaceAll(errors.Join(unknown...).Error(), "\n", "; "))
	}
	return language.Compile(&stage)
}

func describeType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string (put it in quotes)"
	case reflect.Bool:
		return "true or false"
	case reflect.Int64:
		return "a whole number"
	case reflect.Slice:
		return "a list"
	default:
		return "a map"
	}
}

var (
	//go:embed builtin/pods.yaml
	builtinPods []byte
	//go:embed builtin/nodes.yaml
	builtinNodes []byte
	//go:embed builtin/heartbeat.yaml
	builtinHeartbeat []byte
)

// withBuiltins returns the set's Stages, and the built-in ones for the kinds that it does not cover.
func (s Set) withBuiltins(leases bool) ([]*language.Stage, error) {
	files := [][]byte{builtinPods, builtinNodes}
	if !leases {
		files = append(files, builtinHeartbeat)
	}
	var builtins Set
	for _, file := range files {
		documents, err := manifest.Read("built-in Stages", file)
		if err := errors.Join(err, builtins.add(documents)); err != nil {
			return nil, err
		}
	}
	uncovered := slices.DeleteFunc(builtins.stages, func(builtin *language.Stage) bool {
		return slices.ContainsFunc(s.stages, func(own *language.Stage) bool { return own.Kind == builtin.Kind })
	})
	return append(uncovered, s.stages...), nil
}
