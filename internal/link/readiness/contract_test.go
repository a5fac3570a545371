package readiness

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/testenv"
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
				assert.Equal(t, Result{Verdict: c.want, Message: result.Message, Silent: c.silent, Doubt: result.Doubt}, result)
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

func TestStatisticsAreReadyOnlyWhereNoReadinessIsPromised(t *testing.T) {
	counts := ContractOf(&kinds.StatusSchema{Stored: true, Subresource: true, Fields: map[string]string{"assigned": "integer"}})
	promises := ContractOf(&kinds.StatusSchema{Stored: true, Subresource: true, Fields: map[string]string{"assigned": "integer", "conditions": "array"}})
	for _, c := range []struct {
		status   string
		contract *Contract
		want     Verdict
	}{
		{"{assigned: 3}", counts, Ready},
		{`{assigned: "3", failed: 0, usage: {share: 0.5}, lastSyncTime: "2026-01-01T00:00:00Z"}`, counts, Ready},
		{"{assigned: 3}", promises, Unknown},
		{"{assigned: 3}", nil, Unknown},
		{"{assigned: 3, failed: 1}", counts, Unknown},
		{"{assigned: 3, pending: 1}", counts, Unknown},
		{"{assigned: 3, colour: purple}", counts, Unknown},
	} {
		result := (&Judge{}).Object(object(t, "Pool.example.com", "status: "+c.status), c.contract)
		assert.Equal(t, c.want, result.Verdict, c.status)
		assert.Equal(t, c.want == Ready, result.Noted, c.status)
	}
}

// Whatever has a place for readiness must wait for it, unless its operator is known to write none.
func TestTheKindsOfRealOperatorsWithNoStatus(t *testing.T) {
	writesNone := regexp.MustCompile(`^(Image\.caching|(Cluster)?CleanupPolicy\.kyverno|\w+\.\w+\.istio)\.`)
	// These say nothing in their schemas, but their operators report on them.
	reports := regexp.MustCompile(`^(Assign\w*|ModifySet|\w+Template)\.\w+\.gatekeeper\.sh$`)
	installs, err := filepath.Glob(filepath.Join(testenv.Shared(t, "operators"), "*", "install.yaml"))
	require.NoError(t, err)
	judged := 0
	for _, install := range installs {
		objects, err := manifest.ReadPath(install)
		require.NoError(t, err)
		for _, crd := range objects {
			versions, _, _ := unstructured.NestedSlice(crd.Object, "spec", "versions")
			for _, version := range versions {
				text, err := json.Marshal(version)
				require.NoError(t, err)
				contract, err := parseContract(text)
				require.NoError(t, err)
				definition := kinds.DefinitionOf(crd.Unstructured)
				kind := definition.Kind + "." + definition.Group
				want := Ready
				if contract.expected && !writesNone.MatchString(kind) || reports.MatchString(kind) {
					want = Waiting
				}
				assert.Equal(t, want, (&Judge{}).Object(object(t, kind, "{}"), contract).Verdict, kind)
				judged++
			}
		}
	}
	assert.Greater(t, judged, 100)
}
