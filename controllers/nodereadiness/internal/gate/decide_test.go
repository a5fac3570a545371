package gate_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdlink/crdlink/controllers/nodereadiness/internal/gate"
	"github.com/crdlink/crdlink/controllers/nodereadiness/internal/gatetest"
)

var now = time.Unix(1e9, 0)

func decide(rules string, node *corev1.Node) gate.Decision {
	return gate.Decide(gate.Compile(gatetest.Rules(rules)), node, now)
}

func TestDecide(t *testing.T) {
	const held = "+gate marked:r=gate"
	for _, c := range []struct{ name, rules, node, want, actions string }{
		{"unsatisfied and absent adds", "r +gate=pending", "A=False", "+gate=pending marked:r=gate", "TaintAdded"},
		{"unsatisfied and present adopts, with its value", "r +gate=pending", "+gate=old", "+gate=old marked:r=gate", "TaintAdopted"},
		{"satisfied and present removes, whoever added it", "r", "A=True +gate=old", "", "TaintRemoved"},
		{"satisfied clears the mark", "r", "A=True " + held, "", "TaintRemoved Tidied"},
		{"satisfied and absent", "r", "A=True", "", ""},
		{"removed by hand is restored", "r", "marked:r=gate", held, "TaintAdded"},
		{"another effect is another taint", "r", "A=True +gate:NoExecute", "+gate:NoExecute", ""},
		{"no match leaves an unmarked taint", "r", "pool=b A=True +gate", "+gate", ""},
		{"no match releases a marked taint", "r", "pool=b " + held, "", "TaintRemoved Tidied"},

		{"bootstrap holds", "r bootstrap", "", held, "TaintAdded"},
		{"bootstrap completes and removes at once", "r bootstrap", "A=True " + held, "done:uid-r", "TaintRemoved Tidied Completed"},
		{"bootstrap completes if never tainted", "r bootstrap", "A=True", "done:uid-r", "Completed"},
		{"completed ignores conditions", "r bootstrap", "A=False done:uid-r", "done:uid-r", ""},
		{"completed ignores the taint", "r bootstrap", "A=True +gate done:uid-r", "+gate done:uid-r", ""},
		{"completion outlasts relabelling", "r bootstrap", "pool=b done:uid-r", "done:uid-r", ""},
		{"the older key counts", "r bootstrap", "done:r", "done:r", ""},
		{"the older key strands nothing", "r bootstrap", "done:r " + held, "done:r", "TaintRemoved Tidied"},
		{"continuous heeds no completion", "r", "done:r", "done:r " + held, "TaintAdded"},
		{"a recreated rule starts afresh", "r bootstrap", "done:uid-old", "done:uid-old " + held, "TaintAdded"},

		{"dry run adds nothing", "r dry", "", "", ""},
		{"dry run neither removes nor completes", "r dry bootstrap", "A=True " + held, held, ""},
		{"dry run freezes a node that stops matching", "r dry", "pool=b " + held, held, ""},
		{"frozen outlasts another's deletion", "r dry; s deleting", "marked:s=gate " + held, held, "Tidied"},
		{"frozen yields to a satisfied rule", "r dry; s", "A=True " + held, "marked:r=gate", "TaintRemoved"},

		{"two rules add one taint", "r; s", "", "marked:s=gate " + held, "TaintAdded TaintAdopted"},
		{"a later rule keeps it", "r; s B=True", "A=True " + held, "+gate marked:s=gate", "TaintAdopted Tidied"},
		{"an earlier rule keeps it", "r B=True; s bootstrap", "A=True " + held, "done:uid-s " + held, "Completed"},
		{"a successor takes it over", "r deleting; s", held, "+gate marked:s=gate", "TaintAdopted Tidied"},
		{"no finalizer adds nothing", "r new", "", "", ""},
		{"no finalizer removes nothing", "r new", "A=True +gate", "+gate", ""},
		{"no finalizer already keeps it", "r deleting; s new; u B=True", "B=True " + held, held, ""},

		{"deleting adds nothing", "r deleting", "", "", ""},
		{"deleting releases, also what is frozen", "r deleting dry", held, "", "TaintRemoved Tidied"},
		{"deleting leaves what it never marked", "r deleting dry", "A=True +gate", "+gate", ""},
		{"deleting clears only its own completion", "r deleting bootstrap", "done:uid-r done:r", "done:r", "Tidied"},
		{"a mark outlives its rule", "", held, "", "TaintRemoved Tidied"},
		{"a mark releases no foreign taint", "", "+example.com/x marked:r=example.com/x", "+example.com/x", "Tidied"},
	} {
		t.Run(c.name, func(t *testing.T) {
			node, want := gatetest.Node("n", c.node), gatetest.Node("n", c.want)
			original := node.DeepCopy()
			decision := decide(c.rules, node)
			assert.Equal(t, original, node, "the cache's node was changed")
			assert.ElementsMatch(t, want.Spec.Taints, decision.Taints)
			if len(want.Annotations)+len(decision.Annotations) > 0 {
				assert.Equal(t, want.Annotations, decision.Annotations)
			}
			var actions []string
			for _, taken := range decision.Actions {
				actions = append(actions, string(taken.Action))
			}
			assert.Equal(t, c.actions, strings.Join(actions, " "))
		})
	}
}

func TestNoExecuteSaysWhenItWasAdded(t *testing.T) {
	assert.Equal(t, &metav1.Time{Time: now}, decide("r +gate:NoExecute", gatetest.Node("n", "")).Taints[0].TimeAdded)
}
