package gate_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdlink/crdlink/controllers/nodereadiness/internal/gate"
	"github.com/crdlink/crdlink/controllers/nodereadiness/internal/gatetest"
)

func TestEvaluate(t *testing.T) {
	for _, c := range []struct {
		rule, node         string
		satisfied, lacking bool
		// shown is the first condition's currentStatus.
		shown corev1.ConditionStatus
	}{
		{"A=True", "A=True", true, false, "True"},
		{"A=False", "A=False", true, false, "False"},
		{"A=False", "A=Unknown", false, false, "Unknown"},
		{"A=True", "", false, true, "Unknown"},
		{"A=False", "", false, true, "Unknown"},
		{"A=Unknown", "", true, true, "Unknown"},
		{"A=True?True", "", true, true, "Unknown"},
		{"A=True?True", "A=Unknown", false, false, "Unknown"},
		{"A=Unknown?False", "", false, true, "Unknown"},
		{"A=True B=False", "A=True B=False", true, false, "True"},
		{"A=True B=False", "A=True", false, true, "True"},
		{"anyOf A=True B=False", "B=False", true, true, "Unknown"},
		{"anyOf A=True B=False", "A=False B=True", false, false, "False"},
	} {
		e := gate.Compile(gatetest.Rules("r " + c.rule))[0].Evaluate(gatetest.Node("n", c.node))
		assert.Equal(t, c.satisfied, e.Satisfied, c)
		assert.Equal(t, c.lacking, e.Lacking, c)
		assert.Equal(t, c.shown, e.Results[0].CurrentStatus, c)
	}
}

func selecting(t *testing.T, text string) gate.Rule {
	selector, err := metav1.ParseToLabelSelector(text)
	require.NoError(t, err)
	rules := gatetest.Rules("r")
	rules[0].Spec.NodeSelector = *selector
	return gate.Compile(rules)[0]
}

func TestConflict(t *testing.T) {
	for _, c := range []struct {
		a, b string
		want bool
	}{
		{"k=a", "k=a", true},
		{"k=a", "k=b", false},
		{"k=a", "other=b", true},
		{"k=a,l=a", "k=a,l=b", false},
		{"k in (a,b)", "k in (b,c)", true},
		{"k in (a,b)", "k notin (a)", true},
		{"k in (a,b),k notin (b)", "k notin (a)", false},
		{"k in (a,b),k in (b,c)", "k in (a,c)", false},
		{"k notin (a)", "k", true},
		{"k notin (a)", "!k", true},
		{"k", "!k", false},
		{"k=a", "!k", false},
		{"!k", "!k", true},
	} {
		a, b := selecting(t, c.a), selecting(t, c.b)
		assert.Equal(t, c.want, gate.Conflict(a, b), c)
		assert.Equal(t, c.want, gate.Conflict(b, a), c)
	}
	for taint, want := range map[string]bool{"+gate=other": true, "+gate:NoExecute": false, "+gpu": false} {
		rules := gate.Compile(gatetest.Rules("r; s " + taint))
		assert.Equal(t, want, gate.Conflict(rules[0], rules[1]), taint)
	}
}

func TestAnUnusableSelectorMatchesNothingAndAlwaysNamesTheSameFault(t *testing.T) {
	assert.False(t, selecting(t, "").Matches(gatetest.Node("n", "")))
	rules := gatetest.Rules("r; s")
	rules[0].Spec.NodeSelector.MatchLabels = map[string]string{"a": "a!", "b": "b!", "c": "c!"}
	for range 50 {
		compiled := gate.Compile(rules)
		require.ErrorContains(t, compiled[0].SelectorError, `spec.nodeSelector.matchLabels: Invalid value: "a!"`)
		require.False(t, compiled[0].Matches(gatetest.Node("n", "a=a! b=b! c=c!")))
		require.False(t, gate.Conflict(compiled[0], compiled[1]))
	}
}
