package readiness

import (
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestEveryRuleFileIsTestedAndDocumented(t *testing.T) {
	book := &ruleBook{files: ruleFiles}
	for _, f := range fixtures(t, "ruled") {
		rule, err := book.find(f.object.GroupVersionKind().GroupKind())
		require.NoError(t, err)
		assert.NotNil(t, rule, "%s has no rule", f.name)
	}
	paths, err := fs.Glob(ruleFiles, "rules/*.star")
	require.NoError(t, err)
	assert.ElementsMatch(t, paths, slices.Collect(maps.Keys(book.loaded)))

	manual, err := os.ReadFile("../../../docs/reference/verdicts.md")
	require.NoError(t, err)
	for _, path := range paths {
		if group := strings.TrimSuffix(strings.TrimPrefix(path, "rules/"), ".star"); path != preludeFile {
			assert.True(t, strings.Contains(string(manual), "`"+group+"`"), "docs/reference/verdicts.md does not list %s", group) //nolint:testifylint // Contains would print the whole page
		}
	}
}

func TestEveryRuleReadsABareObject(t *testing.T) {
	book := &ruleBook{files: ruleFiles}
	paths, err := fs.Glob(ruleFiles, "rules/*.*.star")
	require.NoError(t, err)
	for _, path := range paths {
		globals, err := book.load(path)
		require.NoError(t, err)
		for kind := range globals {
			obj := object(t, kind+"."+strings.TrimSuffix(strings.TrimPrefix(path, "rules/"), ".star"), "{}")
			result, _ := book.judge(obj.GroupVersionKind().GroupKind(), obj.Object)
			assert.NotEqual(t, Unknown, result.Verdict, result.Message)
			if result.Verdict == Ready {
				assert.Equal(t, readyOnceApplied, result.Message, "%s in %s is ready with no status", kind, path)
			}
		}
	}
}

func TestRulesLoadOnlyWhenNeeded(t *testing.T) {
	book := &ruleBook{files: ruleFiles}
	book.judge(schema.GroupKind{Group: "example.com", Kind: "Widget"}, nil)
	assert.Empty(t, book.loaded)
	book.judge(schema.GroupKind{Group: "keda.sh", Kind: "ScaledObject"}, nil)
	assert.ElementsMatch(t, []string{preludeFile, "rules/keda.sh.star"}, slices.Collect(maps.Keys(book.loaded)))
}

func TestABrokenRuleGivesUnknown(t *testing.T) {
	for body, says := range map[string]string{
		"[x for x in range(1 << 40) if False]": "too many steps",
		"obj.status.count + 1":                 "unknown binary op",
		"True":                                 "returned a bool",
		"obj.status == obj.status":             "cannot be compared",
	} {
		book := &ruleBook{files: fstest.MapFS{
			preludeFile:              {},
			"rules/example.com.star": {Data: []byte("def Widget(obj):\n    return " + body)},
		}}
		result, decided := book.judge(schema.GroupKind{Group: "example.com", Kind: "Widget"}, fields{"status": map[string]any{"phase": "Ready"}})
		assert.True(t, decided)
		assert.Equal(t, Unknown, result.Verdict)
		assert.Contains(t, result.Message, says)
	}
}
