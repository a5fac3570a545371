package rules

import (
	"encoding/json"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/apis/kwok/v1alpha1"
	"github.com/crdlink/crdlink/internal/kube/manifest"
)

func TestWhichRuleApplies(t *testing.T) {
	entry := func(target string, keys ...string) Entry { return Entry{Target: target, Keys: keys} }
	set := Set{
		{Kind: PortForward, Entries: []Entry{entry("of another kind")}},
		{Kind: Logs, Selector: v1alpha1.PodSelector{MatchNamespaces: []string{"a"}, MatchNames: []string{"p"}}, Entries: []Entry{entry("selected", "c")}},
		{Kind: Logs, Entries: []Entry{entry("any"), entry("listed", "c")}},
		{Kind: Logs, Namespace: "a", Name: "own", Entries: []Entry{entry("own", "c")}},
	}
	for at, want := range map[[3]string]string{
		{"a", "p", "c"}: "selected", {"a", "p", "d"}: "any", {"b", "p", "c"}: "listed", {"a", "q", "c"}: "listed",
		{"a", "own", "c"}: "own", {"b", "own", "c"}: "listed",
	} {
		assert.Equal(t, want, set.Find(Logs, at[0], at[1], at[2]).Target, at)
	}
	assert.Nil(t, set.Find(Logs, "a", "own", "d"))
}

func TestWhatIsRefused(t *testing.T) {
	usage := func(expression string) string {
		return "ResourceUsage, spec: {usages: [{usage: {cpu: {expression: '" + expression + "'}}}]}"
	}
	item := func(fields string) string {
		return "Metric, spec: {path: /metrics/x, metrics: [{name: m, " + fields + "}]}"
	}
	for document, want := range map[string]string{
		usage(`pod.Usage("cpu")`):            "undeclared reference to 'Usage'",
		usage(`CumulativeUsage(pod, "cpu")`): "undeclared reference to 'CumulativeUsage'",
		usage(`container.nmae`):              "spec.usages[0].usage.cpu.expression",
		usage(`"100m"`):                      "it gives a string",
		item("kind: gauge, value: '1', labels: [{name: a, value: '1'}]"): "not a string",
		item("kind: summary"): "spec.metrics[0].kind",
		item("kind: gauge"):   "spec.metrics[0].value: a CEL expression is required",
		item("kind: gauge, dimension: pod, value: size(container.name)"):             "undeclared reference to 'container'",
		item("kind: gauge, value: '1', labels: [{name: a-b, value: '\"x\"'}]"):       "labels[0].name",
		item("kind: histogram, buckets: [{le: 1, value: '1'}, {le: 1, value: '1'}]"): "buckets[1].le",
		"Metric, spec: {path: /healthz, metrics: []}":                                "spec.path",
		"PortForward, spec: {forwards: [{ports: [80]}]}":                             "spec.forwards[0].target",
		"PortForward, spec: {forwards: [{target: {address: localhost, port: 81}}]}":  "--allow-host-dial localhost:81",
		"ClusterLogs, spec: {logs: [{previousLogsFile: /allowed/../etc/passwd}]}":    "spec.logs[0].previousLogsFile: an object may not",
		"ClusterLogs, spec: {logs: [{logsFile: /allowed-not/log}]}":                  "--allow-host-files",
	} {
		objects, err := manifest.Read("test", []byte("{apiVersion: v1, metadata: {name: r}, kind: "+document+"}"))
		require.NoError(t, err)
		text, err := json.Marshal(objects[0].Object)
		require.NoError(t, err)
		_, err = Compile(objects[0].GetKind(), func(into any) error { return json.Unmarshal(text, into) }, Access{Folders: []string{"/allowed"}, Addresses: []string{"localhost:80"}})
		assert.ErrorContains(t, err, want, document)
	}
}

func TestAnObjectReadsOnlyRegularFilesInsideItsFolder(t *testing.T) {
	folder, outside := t.TempDir(), filepath.Join(t.TempDir(), "secret")
	require.NoError(t, os.WriteFile(outside, nil, 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(folder, "plain"), nil, 0o600))
	require.NoError(t, os.Symlink(outside, filepath.Join(folder, "link")))
	require.NoError(t, syscall.Mkfifo(filepath.Join(folder, "pipe"), 0o600))
	for name, opens := range map[string]bool{"plain": true, "link": false, "pipe": false, ".": false} {
		file, err := Access{Folders: []string{folder}}.file("logsFile", filepath.Join(folder, name))
		require.NoError(t, err)
		opened, err := file.Open()
		assert.Equal(t, opens, err == nil, name)
		_ = opened.Close()
	}
}
