package readiness

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/kube/kinds"
)

func parseContract(version []byte) (*Contract, error) {
	status, err := kinds.ParseStatusSchema(version)
	return ContractOf(status), err
}

func TestObjectsWithNoStatus(t *testing.T) {
	const subresource = "subresources: {status: {}}\n"
	withStatus := func(schema string) string {
		return "schema: {openAPIV3Schema: {properties: {status: " + schema + "}}}\n"
	}
	column := func(path string) string {
		return subresource + withStatus("{type: object}") + "additionalPrinterColumns: [{jsonPath: '" + path + "'}]"
	}
	const freeRoot = "schema: {openAPIV3Schema: {x-kubernetes-preserve-unknown-fields: true}}"
	for name, c := range map[string]struct {
		version string
		want    Verdict
		silent  bool
	}{
		"nowhere to put a status":          {"schema: {openAPIV3Schema: {properties: {spec: {}}}}", Ready, false},
		"a free-form object":               {freeRoot, Ready, true},
		"conditions with no subresource":   {withStatus("{properties: {conditions: {type: array}}}"), Waiting, false},
		"a phase":                          {withStatus("{properties: {syncState: {type: string}}}"), Waiting, false},
		"an observed generation":           {withStatus("{properties: {observedGeneration: {type: integer}}}"), Waiting, false},
		"a ready flag":                     {withStatus("{properties: {ready: {type: boolean}}}"), Waiting, false},
		"replica counts":                   {withStatus("{properties: {readyReplicas: {type: integer}}}"), Waiting, false},
		"a free-form status":               {subresource + withStatus("{x-kubernetes-preserve-unknown-fields: true}"), Waiting, false},
		"a free-form object's status":      {subresource + freeRoot, Waiting, false},
		"a status about something else":    {subresource + withStatus("{properties: {bindings: {type: array}}}"), Ready, true},
		"a column for a positive type":     {column(`.status.conditions[?(@.type=="Ready")].status`), Waiting, false},
		"a column for a phase":             {column(".status.health.status"), Waiting, false},
		"a column for a negative type":     {column(`.status.conditions[?(@.type=="Failed")].status`), Ready, true},
		"a column for a state in the spec": {column(".spec.state"), Ready, true},
	} {
		t.Run(name, func(t *testing.T) {
			var version json.RawMessage
			decode(t, c.version, &version)
			contract, err := parseContract(version)
			require.NoError(t, err)
			for _, empty := range []string{"{}", "status: null", "status: {conditions: []}"} {
				result := (&Judge{}).Object(object(t, "Widget.example.com", empty), contract)
				assert.Equal(t, Result{Verdict: c.want, Message: result.Message, Silent: c.silent}, result)
			}
		})
	}
}

func TestAReadyColumnOutranksARuleThatExpectsNoStatus(t *testing.T) {
	contract, err := parseContract([]byte(`{"subresources": {"status": {}},
		"additionalPrinterColumns": [{"jsonPath": ".status.conditions[?(@.type==\"Ready\")].status"}]}`))
	require.NoError(t, err)
	stage := object(t, "Stage.kwok.x-k8s.io", "{}")
	assert.Equal(t, Ready, (&Judge{}).Object(stage, nil).Verdict)
	assert.Equal(t, Waiting, (&Judge{}).Object(stage, contract).Verdict)
}

func TestParseContractRefusesWhatIsNotAVersion(t *testing.T) {
	_, err := parseContract([]byte("[]"))
	assert.ErrorContains(t, err, "version of a CRD")
}
