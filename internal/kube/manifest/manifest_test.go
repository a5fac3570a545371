package manifest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

const (
	first  = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  script: |\n    echo é\n    --- not a marker\n"
	second = "apiVersion: example.test/v1\nkind: Widget\nmetadata:\n  name: b\nspec:\n  size: 3\n  ratio: 0.5\n  since: 2024-01-02\n"
	clean  = first + "---\n" + second

	firstJSON  = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"script": "echo \u00e9\n--- not a marker\n"}}`
	secondJSON = `{"apiVersion": "example.test\/v1", "kind": "Widget", "metadata": {"name": "b"}, "spec": {"size": 3.0, "ratio": 5e-1, "since": "2024-01-02"}}`
)

func indent(text, firstLine, otherLines string) string {
	return firstLine + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n"+otherLines) + "\n"
}

func utf16(order unicode.Endianness) string {
	text, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
	return text
}

var variants = map[string]string{
	"clean":                 clean,
	"CRLF":                  strings.ReplaceAll(clean, "\n", "\r\n"),
	"CR":                    strings.ReplaceAll(clean, "\n", "\r"),
	"BOM":                   "\ufeff" + clean,
	"joined files with BOM": "\ufeff" + first + "---\n\ufeff" + second,
	"UTF-16 LE":             utf16(unicode.LittleEndian),
	"UTF-16 BE":             utf16(unicode.BigEndian),
	"no final newline":      strings.TrimSuffix(clean, "\n"),
	"Ctrl-Z":                clean + "\x1a",
	"empty documents":       "---\n---\n# nothing\n---\n" + first + "--- # next\n\n---\nnull\n---\n{}\n---  \n" + second + "---",
	"directive and ends":    "%YAML 1.2\n---\n" + first + "...\n" + second + "...\n",
	"indented":              indent(first, "    ", "    ") + "---\n" + indent(second, "  ", "  "),
	"List":                  "apiVersion: v1\nkind: List\nitems:\n" + indent(first, "- ", "  ") + indent(second, "- ", "  "),
	"nested and empty List": "kind: List\nitems: [{kind: List, items: [" + firstJSON + "]}, {kind: List}]\n---\n" + second,
	"typed list":            "{kind: ConfigMapList, apiVersion: v1, items: [{metadata: {name: a}, data: {script: \"echo é\\n--- not a marker\\n\"}}]}\n---\n" + second,
	"bare array":            indent(first, "- ", "  ") + indent(second, "- ", "  "),
	"JSON stream":           firstJSON + secondJSON,
	"JSON lines":            "\ufeff" + firstJSON + "\r\n" + secondJSON + "\r\n",
	"JSON array with tabs":  "[\n\t" + firstJSON + ",\n\t" + secondJSON + "\n]",
	"JSON among YAML":       "--- " + firstJSON + "\n---\n" + second,
	"anchors":               first + "---\n" + strings.Replace(second, "  size: 3\n", "  <<: {size: &n 3}\n  size: *n\n", 1),
}

func TestEveryVariantGivesTheSameObjects(t *testing.T) {
	want := []map[string]any{
		{"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"name": "a"}, "data": map[string]any{"script": "echo é\n--- not a marker\n"}},
		{"apiVersion": "example.test/v1", "kind": "Widget", "metadata": map[string]any{"name": "b"}, "spec": map[string]any{"size": int64(3), "ratio": 0.5, "since": "2024-01-02"}},
	}
	for name, text := range variants {
		t.Run(name, func(t *testing.T) {
			objects, err := Read("f", []byte(text))
			require.NoError(t, err)
			require.Len(t, objects, 2)
			assert.Equal(t, want, []map[string]any{objects[0].Object, objects[1].Object})
		})
	}
}

func TestOriginsPointAtEachObject(t *testing.T) {
	for name, want := range map[string]string{"clean": "f:1 f:10", "UTF-16 LE": "f:1 f:10", "empty documents": "f:5 f:20", "List": "f:4 f:12", "JSON lines": "f:1 f:2"} {
		objects, err := Read("f", []byte(variants[name]))
		require.NoError(t, err)
		assert.Equal(t, want, fmt.Sprint(objects[0].Origin, objects[1].Origin), name)
	}
}

func TestValuesAreReadAsKubectlReadsThem(t *testing.T) {
	objects, err := Read("f", []byte("{apiVersion: a.b/v1, kind: AllowList, metadata: {name: x}, items: [1], spec: {on: yes, mode: 0644, 80: big, big: 9007199254740993}}"))
	require.NoError(t, err)
	require.Len(t, objects, 1)
	assert.Equal(t, map[string]any{"true": true, "mode": int64(420), "80": "big", "big": int64(9007199254740993)}, objects[0].Object["spec"])
}

func TestMistakesNameTheirLineAndCause(t *testing.T) {
	laughs := "a: &a '" + strings.Repeat("x", 1<<20) + "'\nb: [" + strings.Repeat("*a,", 100) + "]"
	for name, c := range map[string]struct{ text, want string }{
		"bad indentation":     {first + "---\nkind: A\nmetadata:\n  name: a\n   labels: b\n", "f:13: not valid YAML: mapping values are not allowed"},
		"a key out of line":   {"kind: A\nmetadata:\n    name: a\n  labels: b\n", "f:4: not valid YAML"},
		"a tab":               {"kind: A\nmetadata:\n\tname: a\n", "f:3: not valid YAML: found character that cannot start any token; indent with spaces"},
		"a template":          {"kind: A\nmetadata:\n  name: {{ .Values.name }}\n", "render templates first"},
		"less indented later": {indent(first, "  ", "  ") + "spec: {}\n", "f:9: not valid YAML"},
		"a Markdown fence":    {"```yaml\nkind: A\n```", "remove the Markdown fence"},
		"a no-break space":    {"apiVersion:\u00a0v1\nkind: A\n", "no-break spaces"},
		"no kind":             {first + "---\n\napiVersion: v1\n", "f:11: the object has no kind"},
		"no kind in a list":   {"kind: List\nitems:\n- {apiVersion: v1, kind: A}\n- {apiVersion: v1}\n", "f:4: the object has no kind"},
		"no apiVersion":       {"kind: A", "f:1: the A has no apiVersion"},
		"a bad apiVersion":    {"{kind: A, apiVersion: a/b/c}", `f:1: the A has apiVersion "a/b/c"`},
		"a dotted version":    {"{kind: A, apiVersion: apps/..}", `f:1: the A has apiVersion "apps/.."`},
		"a number for a name": {"{kind: A, apiVersion: v1, metadata: {name: 7}}", "f:1: metadata.name of the A is not a string"},
		"a bool for a label":  {"{kind: A, apiVersion: v1, metadata: {labels: {ok: yes}}}", `f:1: metadata.labels["ok"] of the A is not a string`},
		"a web page":          {"<html>404</html>", "f:1: this is plain text"},
		"Latin-1 after a BOM": {"\ufeffkind: A\n# caf\xe9\n", "f:2: not UTF-8 text"},
		"Latin-1":             {"kind: A\n# caf\xe9\n", "f:2: not UTF-8 text"},
		"infinity":            {"{kind: A, apiVersion: v1, spec: .inf}", "f:1: holds a number that JSON cannot carry"},
		"too deep":            {strings.Repeat(`{"a":`, 300) + "1" + strings.Repeat("}", 300), "f:1: nested deeper than the limit of 200"},
		"too large":           {strings.Repeat(" ", MaxBytes+1), "f: larger than the limit of 64 MiB"},
		"aliases":             {laughs, "f:2: its aliases expand past the limit"},
		"a forgotten ---":     {first + second, `f:9: "apiVersion" is given twice; put a "---" line`},
	} {
		t.Run(name, func(t *testing.T) {
			objects, err := Read("f", []byte(c.text))
			assert.ErrorContains(t, err, c.want)
			assert.Empty(t, objects)
		})
	}
}

func TestSyntaxErrorsQuoteNoValue(t *testing.T) {
	for _, value := range []string{"*hunter2", "!!int hunter2", "{{hunter2}}", "'hunter2", "\"hunter2\\q\""} {
		_, err := Read("f", []byte("kind: Secret\nstringData:\n  password: "+value))
		require.Error(t, err)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestAFolderGivesItsManifestsInOrder(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{"b.JSON": secondJSON, "a.yml": first, "notes.txt": "?", ".hidden.yaml": "?"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	objects, err := ReadPath(dir)
	require.NoError(t, err)
	require.Len(t, objects, 2)
	assert.Equal(t, "a b", objects[0].GetName()+" "+objects[1].GetName())
}

func FuzzRead(f *testing.F) {
	for _, text := range variants {
		f.Add([]byte(text))
	}
	located := regexp.MustCompile(`^f(:[1-9]\d*)?: `)
	f.Fuzz(func(t *testing.T, data []byte) {
		objects, err := Read("f", data)
		if err != nil {
			require.Regexp(t, located, err.Error())
			return
		}
		for _, obj := range objects {
			require.NotEmpty(t, obj.GetKind())
			saved, err := json.Marshal(obj.DeepCopy().Object)
			require.NoError(t, err)
			again, err := Read("f", saved)
			require.NoError(t, err)
			require.Len(t, again, 1)
			resaved, err := json.Marshal(again[0].Object)
			require.NoError(t, err)
			require.JSONEq(t, string(saved), string(resaved))
		}
	})
}

func TestAFoldersKustomizationIsPassedOverOnlyIfItChangesNothing(t *testing.T) {
	for text, passes := range map[string]bool{
		"## Samples\r\nresources:\r\n- a.yaml\r\n":   true,
		"kind: Kustomization\nresources: [./a.yaml]": true,
		"resources: [a.yaml]\nnamespace: other":      false,
		"resources: [../base]":                       false,
	} {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, "a.yaml"), []byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"), 0o600))
		require.NoError(t, os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte(text), 0o600))
		objects, err := ReadPath(dir)
		if passes {
			assert.NoError(t, err, text)
			assert.Len(t, objects, 1)
		} else {
			assert.ErrorContains(t, err, "use kustomize(", text)
		}
	}
}
