package language

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/crdlink/crdlink/apis/kwok/v1alpha1"
)

func compileWith(t *testing.T, options Options, entries string) error {
	stage := v1alpha1.Stage{Spec: v1alpha1.StageSpec{ResourceRef: v1alpha1.ResourceRef{Kind: "Pod"}}}
	require.NoError(t, yaml.UnmarshalStrict([]byte("{"+entries+"}"), &stage.Spec))
	_, err := Compile(&stage, options)
	return err
}

func TestHostFunctionsNeedLeave(t *testing.T) {
	for _, template := range []string{`a: {{ env "HOME" }}`, `a: {{ "$HOME" | expandenv }}`, `{{ define "t" }}{{ print (getHostByName "localhost") }}{{ end }}`} {
		for _, entries := range []string{
			"next: {statusTemplate: " + strconv.Quote(template) + "}",
			"next: {patches: [{template: " + strconv.Quote(template) + "}]}",
			"steps: [{apply: {template: " + strconv.Quote(template) + "}}]",
		} {
			assert.ErrorContains(t, compileWith(t, Options{}, entries), "--allow-stage-host-functions", entries)
			assert.NoError(t, compileWith(t, Options{HostFunctions: true}, entries), entries)
		}
	}
}

func TestTheWordEnvIsNoCall(t *testing.T) {
	body, err := patchOf(t, "", `{{ $env := .env }}env: {{ print "env" $env }}`).Render(oneNode{}, objectOf(t, "{env: s}"))
	require.NoError(t, err)
	assert.Equal(t, map[string]any{"env": "envs"}, body)
}

func TestExpressionsCannotReadTheEnvironment(t *testing.T) {
	t.Setenv("CRDLINK_TEST_VALUE", "x")
	matches, err := stageOf(t, "selector: {matchExpressions: [{key: 'env[], $ENV[]', operator: Exists}]}").Matches(objectOf(t, "{}"))
	require.NoError(t, err)
	assert.False(t, matches)
	assert.ErrorContains(t, compileWith(t, Options{}, `weightFrom: {cel: {expression: 'env("HOME")'}}`), "undeclared reference")
}
