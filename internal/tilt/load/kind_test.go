package load

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMistakesInLinkKindAreNamed(t *testing.T) {
	for arguments, want := range map[string]string{
		`"ready": ".a |"`:                          "`ready` is not a valid jq expression",
		`"wait": "no"`:                             "wait: expected True or False",
		`"extra_pod_selectors": {"a": "{uid}"}`:    "only {name} and {namespace} are filled in",
		`"ignore_pods": [{}]`:                      "ignore_pods: an empty selector",
		`"pod_namespaces": "{namespace}_operator"`: "pod_namespaces: ",
		`"kinds": "Issuer"`:                        `kinds: "Issuer" names no group`,
	} {
		var decoded map[string]json.RawMessage
		require.NoError(t, json.Unmarshal([]byte(`{"earlier": "[]", `+arguments+"}"), &decoded))
		_, err := declareKind("Gizmo.example.com", decoded)
		assert.ErrorContains(t, err, want)
	}
	_, err := declareKind("Gizmo", nil)
	assert.ErrorContains(t, err, `kind: "Gizmo" names no group`)
}
