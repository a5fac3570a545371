package load

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/tilt"
)

func parse(t *testing.T, arguments string) (Declaration, error) {
	var decoded map[string]json.RawMessage
	require.NoError(t, json.Unmarshal([]byte(arguments), &decoded))
	return parseArguments(Call{Row: "row", Tilt: tilt.Invocation{Namespace: "default"}, Arguments: decoded})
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
		_, err = d.configMap()
		require.NoError(t, err)
		return d.Hash
	}
	const settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"
	assert.Equal(t, hash(settings), hash("# a comment\n"+settings))
	assert.NotEqual(t, hash(settings), hash(strings.Replace(settings, "name: a", "name: b", 1)))
}

func TestARowPastTheSizeLimitIsRefused(t *testing.T) {
	d, err := parse(t, "{"+blobOf(`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"a": "`+strings.Repeat("x", maxRowBytes)+`"}}`)+"}")
	require.NoError(t, err)
	_, err = d.configMap()
	assert.ErrorContains(t, err, "more than the 15 MB")
}
