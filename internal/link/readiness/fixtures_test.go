package readiness

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/yaml"
)

type fixture struct {
	name   string
	want   Verdict
	says   string
	silent bool
	// object has float64 numbers.
	object *unstructured.Unstructured
}

func fixtures(t testing.TB, pattern string) []fixture {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join("testdata", pattern+".yaml"))
	require.NoError(t, err)
	var all []fixture
	for _, path := range paths {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		var byKind map[string][]map[string]any
		decode(t, string(text), &byKind)
		for _, kind := range slices.Sorted(maps.Keys(byKind)) {
			for i, written := range byKind[kind] {
				f := fixture{name: fmt.Sprintf("%s/%d", kind, i+1), want: Verdict(fields(written).text("want")), says: fields(written).text("says"), silent: written["silent"] == true}
				maps.DeleteFunc(written, func(key string, _ any) bool { return key == "want" || key == "says" || key == "silent" })
				f.object = asKind(kind, written)
				all = append(all, f)
			}
		}
	}
	require.NotEmpty(t, all)
	return all
}

func decode(t testing.TB, text string, into any) {
	t.Helper()
	encoded, err := yaml.ToJSON([]byte("---\n" + text))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(encoded, into))
}

// object builds an object of a kind, given as Kind.group, from YAML.
func object(t testing.TB, kind, text string) *unstructured.Unstructured {
	t.Helper()
	var written map[string]any
	decode(t, text, &written)
	return asKind(kind, written)
}

func asKind(kind string, written map[string]any) *unstructured.Unstructured {
	expandConditions(written)
	obj := &unstructured.Unstructured{Object: written}
	obj.SetGroupVersionKind(schema.ParseGroupKind(kind).WithVersion("v1"))
	return obj
}

// expandConditions turns each "Type=Status/Reason/message" into a condition.
func expandConditions(value any) {
	switch v := value.(type) {
	case map[string]any:
		written, _ := v["conditions"].([]any)
		for i, item := range written {
			if short, ok := item.(string); ok {
				kind, rest, _ := strings.Cut(short, "=")
				parts := append(strings.SplitN(rest, "/", 3), "", "")
				written[i] = map[string]any{"type": kind, "status": parts[0], "reason": parts[1], "message": parts[2]}
			}
		}
		for _, item := range v {
			expandConditions(item)
		}
	case []any:
		for _, item := range v {
			expandConditions(item)
		}
	}
}

func (f fixture) check(t *testing.T, judge *Judge) {
	t.Helper()
	encoded, err := json.Marshal(f.object.Object)
	require.NoError(t, err)
	result := judge.Object(f.object, nil)
	assert.Equal(t, f.want, result.Verdict, "%s\n%s", result.Message, encoded)
	assert.Contains(t, result.Message, f.says)
	assert.Equal(t, f.silent, result.Silent)

	var withInt64 map[string]any
	require.NoError(t, utiljson.Unmarshal(encoded, &withInt64))
	assert.Equal(t, result, judge.Object(&unstructured.Unstructured{Object: withInt64}, nil), "the type of the numbers mattered")
}

func TestFixtures(t *testing.T) {
	for _, f := range fixtures(t, "*") {
		t.Run(f.name, func(t *testing.T) { f.check(t, &Judge{}) })
	}
}

func TestConventionalOperatorsNeedNoRule(t *testing.T) {
	for _, f := range fixtures(t, "conventional") {
		t.Run(f.name, func(t *testing.T) { f.check(t, (&Judge{}).WithoutRules()) })
	}
}
