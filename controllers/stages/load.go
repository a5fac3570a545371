package stages

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/crdlink/crdlink/apis/kwok/v1alpha1"
	"github.com/crdlink/crdlink/controllers/stages/internal/language"
	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
	"github.com/crdlink/crdlink/controllers/stages/internal/rules"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/kube/printable"
)

// Set holds compiled Stages, and what came with them. The zero value holds none.
type Set struct {
	// Warnings name what was skipped, and what is valid but unlikely to be meant.
	Warnings []string
	// Configuration holds the options of the KwokConfiguration documents.
	Configuration Configuration

	stages []*language.Stage
	rules  rules.Set
	// understood counts the documents that were not skipped.
	understood int
	// storage adds the built-in Stages for claims and volumes.
	storage bool
}

// Load reads Stages, the rules of kwok's kubelet, and KwokConfigurations, including those inside the values of a
// ConfigMap. A path is a file, a folder of files, a kustomize folder, or "-" for standard input. The error names the
// file, line, Stage and field of every fault.
func Load(paths ...string) (Set, error) {
	var set Set
	var problems []error
	for i, path := range paths {
		if slices.Contains(paths[:i], path) {
			continue
		}
		understood, warnings := set.understood, len(set.Warnings)
		documents, err := readSource(path)
		if err == nil {
			err = set.add(documents)
		}
		if err == nil && set.understood == understood {
			// With other paths this one may be a spare; alone, it would leave the user with none of their Stages.
			set.Warnings = slices.Insert(set.Warnings, warnings, fmt.Sprintf("%s: no Stage found; expected documents of kind Stage in %s", sourceName(path), v1alpha1.GroupVersion))
		}
		problems = append(problems, err)
	}
	if err := errors.Join(problems...); err != nil {
		return Set{}, errors.New(printable.Text(err.Error()))
	}
	for i, warning := range set.Warnings {
		set.Warnings[i] = printable.Text(warning)
	}
	if len(paths) > 0 && set.understood == 0 {
		return Set{}, errors.New(strings.Join(set.Warnings, "\n"))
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

// versionOf returns the apiVersion of a kind that is read.
func versionOf(kind string) (version string, known bool) {
	if kind == "KwokConfiguration" {
		return "config." + v1alpha1.GroupVersion.String(), true
	}
	return v1alpha1.GroupVersion.String(), kind == stageKind || slices.Contains(rules.Kinds, kind)
}

func (s *Set) addDocument(document manifest.Object) error {
	kind := document.GroupVersionKind()
	where := fmt.Sprintf("%s: %s", document.Origin, kind.Kind)
	if name := document.GetName(); name != "" {
		where += fmt.Sprintf(" %q", name)
	}
	version, known := versionOf(kind.Kind)
	// Other projects have kinds called Stage, but none with a resourceRef.
	meantForUs := strings.Contains(kind.Group, "kwok") || objects.Field(document.Object, "spec", "resourceRef") != nil && known
	var warnings []string
	var err error
	switch {
	case kind.Kind == "ConfigMap" && kind.Group == "":
		return s.addConfigMap(where, document)
	case !known && meantForUs && objects.Field(document.Object, "spec", "resourceRef") != nil:
		err = errors.New("kind: the document has the fields of a Stage; write kind: Stage")
	case meantForUs && slices.Contains([]string{"Exec", "Attach"}, strings.TrimPrefix(kind.Kind, "Cluster")):
		s.Warnings = append(s.Warnings, where+": skipped, because "+rules.NoShell)
		return nil
	case !known || !meantForUs:
		s.Warnings = append(s.Warnings, where+": skipped, because it is not one of kwok's Stage, "+strings.Join(rules.Kinds, ", ")+" and KwokConfiguration")
		return nil
	case document.GetAPIVersion() != version:
		err = fmt.Errorf("apiVersion: %q is not supported; use %s", document.GetAPIVersion(), version)
	case kind.Kind == stageKind:
		warnings, err = s.addStage(document)
	case kind.Kind == "KwokConfiguration":
		warnings, err = s.Configuration.merge(document.Object)
		if len(warnings) > 0 {
			warnings = []string{strings.Join(warnings, ", ") + ": no effect on this controller"}
		}
	default:
		warnings, err = s.addRule(document)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", where, err)
	}
	s.understood++
	for _, warning := range warnings {
		s.Warnings = append(s.Warnings, where+": "+warning)
	}
	return nil
}

func (s *Set) addStage(document manifest.Object) (warnings []string, err error) {
	stage, err := compile(document.Object, language.Options{HostFunctions: true})
	if err != nil {
		return nil, err
	}
	s.stages = append(s.stages, stage)
	return stage.Warnings, nil
}

func (s *Set) addRule(document manifest.Object) (warnings []string, err error) {
	rule, err := compileRule(document.Unstructured, rules.Access{Trusted: true})
	if err != nil {
		return nil, err
	}
	s.rules = append(s.rules, rule)
	return rule.Warnings, nil
}

var declaresKnownKind = regexp.MustCompile(`\bkind["']?\s*:\s*["']?(Stage|KwokConfiguration|` + strings.Join(rules.Kinds, "|") + `)\b`)

func (s *Set) addConfigMap(where string, configMap manifest.Object) error {
	data := objects.Map(configMap.Object, "data")
	var problems []error
	for _, key := range slices.Sorted(maps.Keys(data)) {
		if text := objects.String(data, key); declaresKnownKind.MatchString(text) {
			documents, err := manifest.Read(where+": "+key, []byte(text))
			problems = append(problems, err, s.add(documents))
		}
	}
	if len(problems) == 0 {
		s.Warnings = append(s.Warnings, where+": skipped, because none of its values holds a Stage")
	}
	return errors.Join(problems...)
}
