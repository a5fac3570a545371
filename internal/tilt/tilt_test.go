package tilt

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"
)

func TestTiltsCommandLine(t *testing.T) {
	t.Setenv("TILT_PORT", "")
	t.Setenv("TILT_HOST", "")
	for argv, want := range map[string]commandLine{
		"tilt up":                                     {port: "10350"},
		"tilt up --stream --port 1":                   {port: "1"},
		"tilt -d ci --port=0 --host 0.0.0.0":          {port: "0", host: "0.0.0.0"},
		"tilt down -f x --namespace n a -- --port 2":  {port: "10350", file: "x", namespace: "n", arguments: []string{"a", "--port", "2"}},
		"tilt down --delete-namespaces a --context c": {port: "10350", deleteNamespaces: true, arguments: []string{"a"}},
		"tilt down --delete-volumes a -v b":           {port: "10350", arguments: []string{"a", "b"}},
	} {
		assert.Equal(t, want, parseCommandLine(strings.Fields(argv)), argv)
	}
}

func parse(t *testing.T, arguments string) (declaration, error) {
	var decoded map[string]json.RawMessage
	require.NoError(t, json.Unmarshal([]byte(arguments), &decoded))
	return parseArguments("row", decoded)
}

func blobOf(yaml string) string {
	text, _ := json.Marshal(yaml)
	return `"yaml": [{"text": ` + string(text) + `}]`
}

func TestBadArgumentsAreNamed(t *testing.T) {
	const settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"
	for arguments, want := range map[string]string{
		`"namespace": "Team A"`:                                `namespace: "Team A" cannot name a namespace`,
		``:                                                     "the row has nothing to wait for",
		blobOf("# nothing"):                                    "yaml: there are no objects in it",
		`"ready": "true", ` + blobOf(settings):                 "judge only custom resources",
		`"kinds": "Kafka"`:                                     `kinds: "Kafka" names no group`,
		`"kinds": [1]`:                                         "kinds: expected a string or a list of strings",
		`"extra_pod_selectors": {}`:                            "extra_pod_selectors: an empty selector",
		`"extra_pod_selectors": {"replica": 1}`:                "extra_pod_selectors: expected a dict of strings",
		`"extra_pod_selectors": [{"a": "b,c=d"}]`:              "extra_pod_selectors: ",
		`"attach": "events"`:                                   `attach: "events" is not an object`,
		`"attach": "kafka/ns/events"`:                          `attach: "kafka/ns/events" is not an object`,
		`"timeout": 30`:                                        "timeout: expected a duration",
		`"timeout": "30"`:                                      `timeout: "30" is not a duration`,
		`"port_forwards": ["80:http"]`:                         `port_forwards: "80:http" is not a port-forward`,
		`"port_forwards": [80, "80:81"]`:                       "port_forwards: local port 80 is used twice",
		`"image_deps": "app", ` + blobOf(settings):             `image_deps: nothing in yaml refers to the image "app"`,
		`"yaml": [{"path": "kind: A\nmetadata:"}]`:             "wrap it in blob()",
		blobOf("{apiVersion: v1, kind: Pod}"):                  "yaml:1: the Pod has no metadata.name",
		blobOf(settings + "\n---\n{data: {}, " + settings[1:]): "yaml:3: ConfigMap a is also at yaml:1",
	} {
		_, err := parse(t, "{"+arguments+"}")
		assert.ErrorContains(t, err, want)
	}
}

func TestOnlyAChangeOfContentRestartsARow(t *testing.T) {
	hash := func(yaml string) string {
		d, err := parse(t, "{"+blobOf(yaml)+"}")
		require.NoError(t, err)
		_, err = d.configMaps()
		require.NoError(t, err)
		return d.hash
	}
	const settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"
	assert.Equal(t, hash(settings), hash("# a comment\n"+settings))
	assert.NotEqual(t, hash(settings), hash(strings.Replace(settings, "name: a", "name: b", 1)))
}

func TestARowPastTheSizeLimitIsRefused(t *testing.T) {
	d, err := parse(t, "{"+blobOf(`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"a": "`+strings.Repeat("x", maxRowBytes)+`"}}`)+"}")
	require.NoError(t, err)
	_, err = d.configMaps()
	assert.ErrorContains(t, err, "more than the 15 MB")
}

func TestOnlyDependenciesExcuseAResource(t *testing.T) {
	var shown map[string]uiResource
	require.NoError(t, json.Unmarshal([]byte(`{
		"direct":   {"status": {"waiting": {"reason": "waiting-for-dep", "on": [{"name": "watcher"}]}}},
		"indirect": {"status": {"waiting": {"reason": "waiting-for-dep", "on": [{"name": "indirect"}, {"name": "direct"}]}}},
		"loading":  {"status": {"waiting": {"reason": "tiltfile-reload", "on": [{"name": "watcher"}]}}}}`), &shown))
	for name, want := range map[string]bool{"direct": true, "indirect": true, "loading": false, "unknown": false} {
		assert.Equal(t, want, waitsFor(shown, name, "watcher", sets.New[string]()), name)
	}
}

func TestAProbeEndsAtEachChangeAndFailsWithItsHelper(t *testing.T) {
	dir, err := os.MkdirTemp("", "probe") // the test's own folder is too long for a socket
	require.NoError(t, err)
	defer os.RemoveAll(dir)
	socket := filepath.Join(dir, "s")
	answers := make(chan bool)
	probe := func() { go func() { answers <- Probe(t.Context(), socket) }() }

	probe() // before the helper listens
	b, err := newProbeServer(socket)
	require.NoError(t, err)
	for _, ready := range []bool{true, false, true} {
		b.set(ready)
		assert.Equal(t, ready, <-answers)
		probe()
	}
	b.close()
	assert.False(t, <-answers)
}
