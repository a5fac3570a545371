package language

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"text/template"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/crdlink/crdlink/apis/kwok/v1alpha1"
	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
)

func TestOwnExamples(t *testing.T) { checkExamples(t, "testdata/*/testdata/*.input.yaml") }

func TestKwokExamples(t *testing.T) {
	const folder = "../../../../../shared/data/stages/kwok"
	if _, err := os.Stat(folder); err != nil {
		t.Skip("kwok's examples are not beside the repository:", err)
	}
	checkExamples(t, folder+"/*/*/testdata/*.input.yaml")
}

// checkExamples plays each input against all Stages in the folder above it, and compares in kwok's own format.
func checkExamples(t *testing.T, pattern string) {
	inputs, err := filepath.Glob(pattern)
	require.NoError(t, err)
	require.NotEmpty(t, inputs)
	for _, input := range inputs {
		t.Run(filepath.Base(input), func(t *testing.T) {
			read := func(path string) []byte {
				data, err := os.ReadFile(path)
				require.NoError(t, err)
				return data
			}
			object := objectOf(t, string(read(input)))
			files, err := filepath.Glob(filepath.Join(input, "../../*.yaml"))
			require.NoError(t, err)
			matches := []any{}
			for _, file := range files {
				var spec v1alpha1.Stage
				require.NoError(t, yaml.UnmarshalStrict(read(file), &spec))
				stage, err := Compile(&spec, Options{})
				require.NoError(t, err)
				ok, err := stage.Matches(object)
				require.NoError(t, err)
				if ok {
					matches = append(matches, outcome(t, stage, object))
				}
			}
			want, err := yaml.YAMLToJSON(read(strings.Replace(input, ".input.", ".output.", 1)))
			require.NoError(t, err)
			assert.JSONEq(t, string(want), jsonOf(t, map[string]any{
				"apiGroup": object.GetAPIVersion(), "kind": object.GetKind(), "name": object.GetName(), "stages": matches,
			}))
		})
	}
}

func outcome(t *testing.T, stage *Stage, object *objects.Object) map[string]any {
	share, err := stage.weight.of(object)
	require.NoError(t, err)
	result := map[string]any{"stage": stage.Name, "weight": share}
	if stage.delay.lower.set {
		result["delay"] = delayRange(t, stage, object)
	}
	var next []any
	for _, action := range stage.Actions {
		switch {
		case action.Event != nil:
			next = append(next, map[string]any{"kind": "event", "type": action.Event.Type, "reason": action.Event.Reason, "message": action.Event.Message})
		case action.Delete:
			next = append(next, map[string]any{"kind": "delete"})
		default:
			require.NotNil(t, action.Patch, "the examples' format has no form for %s", action.Field)
			stubFunctions(action.Patch.template)
			body, err := action.Patch.Render(nil, object)
			require.NoError(t, err)
			// The examples print "merge" where a running kwok sends a strategic patch.
			patchType := strings.Replace(string(action.Patch.Type), string(types.StrategicMergePatchType), string(types.MergePatchType), 1)
			next = append(next, map[string]any{"kind": "patch", "data": body, "subresource": action.Patch.Subresource, "type": patchType})
		}
	}
	result["next"] = next
	return result
}

func delayRange(t *testing.T, stage *Stage, object *objects.Object) []time.Duration {
	clock := time.Date(2006, 1, 2, 15, 4, 5, 0, time.UTC)
	drawn, err := stage.Delay(object, clock, rand.New(rand.NewPCG(1, 2)))
	require.NoError(t, err)
	lower, _, _ := stage.delay.lower.of(object, clock)
	upper, set, _ := stage.delay.upper.of(object, clock)
	if !set || upper <= lower {
		return []time.Duration{drawn}
	}
	assert.True(t, lower <= drawn && drawn < upper)
	return []time.Duration{lower, upper}
}

// stubFunctions makes the functions that depend on the surroundings print their own call.
func stubFunctions(compiled *yamlTemplate) {
	call := func(name string, arguments []any) string {
		if len(arguments) == 0 {
			return name
		}
		var texts []string
		for _, argument := range arguments {
			texts = append(texts, fmt.Sprintf("%#v", argument))
		}
		return name + "(" + strings.Join(texts, ", ") + ")"
	}
	stubs := template.FuncMap{}
	for _, name := range []string{"Now", "Version", "NodeIP", "NodeName", "NodePort", "NodeIPWith", "PodIP", "PodIPWith"} {
		stubs[name] = func(arguments ...any) string { return "<" + call(name, arguments) + ">" }
	}
	for _, name := range []string{"NodeIPsWith", "PodIPsWith"} {
		stubs[name] = func(arguments ...any) []string {
			return []string{"<0 of " + call(name, arguments) + ">", "<1 of " + call(name, arguments) + ">"}
		}
	}
	build := compiled.renderers.New
	compiled.renderers.New = func() any {
		r := build().(*renderer)
		r.template.Funcs(stubs)
		return r
	}
}
