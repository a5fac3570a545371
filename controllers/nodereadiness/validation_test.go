package nodereadiness_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/crdlink/crdlink/apis/readiness/v1alpha1"
	"github.com/crdlink/crdlink/internal/testenv"
)

// written is a valid rule with some fields of its spec replaced.
func written(t *testing.T, fields string) *unstructured.Unstructured {
	spec := map[string]any{}
	for _, text := range []string{`conditions: [{type: A, requiredStatus: "True"}], enforcementMode: continuous,
		taint: {key: readiness.k8s.io/gate, effect: NoSchedule}, nodeSelector: {matchLabels: {pool: a}}`, fields} {
		require.NoError(t, yaml.Unmarshal([]byte("{"+text+"}"), &spec))
	}
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": v1alpha1.GroupVersion.String(), "kind": "NodeReadinessRule", "metadata": map[string]any{"name": "r"}, "spec": spec,
	}}
}

func TestAnInvalidRuleIsRefusedByItsField(t *testing.T) {
	r := newRig(t)
	x := func(n int) string { return strings.Repeat("x", n) }
	conditions := func(n int) string {
		list := ""
		for i := range n {
			list += fmt.Sprintf("{type: C%d, requiredStatus: Unknown},", i)
		}
		return "conditions: [" + list + "]"
	}
	condition := func(fields string) string { return "conditions: [{" + fields + "}]" }
	key := func(key string) string { return "taint: {effect: NoSchedule, key: " + key + "}" }
	value := func(value string) string { return key("readiness.k8s.io/a, value: " + value) }
	const bootstrap, accepted = "enforcementMode: bootstrap-only, ", ""
	for field, specs := range map[string][]string{
		accepted: {
			conditions(32), condition("requiredStatus: Unknown, defaultStatus: 'True', type: a/" + x(314)), "conditionPolicy: anyOf", bootstrap + "conditionPolicy: allOf",
			key("readiness.k8s.io/A-_." + x(59)), value(x(63)), value("''"), "nodeSelector: {matchExpressions: [{key: a, operator: Exists}]}",
		},
		"spec.conditions":                   {"conditions: null", conditions(0), conditions(33), bootstrap + condition("type: A, requiredStatus: 'True', defaultStatus: Unknown")},
		"spec.conditions[1]":                {condition("type: A, requiredStatus: 'True'}, {type: A, requiredStatus: 'False'")},
		"spec.conditions[0].type":           {condition("requiredStatus: Unknown"), condition("requiredStatus: Unknown, type: ''"), condition("requiredStatus: Unknown, type: " + x(317))},
		"spec.conditions[0].requiredStatus": {condition("type: A"), condition("type: A, requiredStatus: True"), condition("type: A, requiredStatus: 'true'")},
		"spec.conditions[0].defaultStatus":  {condition("type: A, requiredStatus: Unknown, defaultStatus: Maybe")},
		"spec.conditionPolicy":              {"conditionPolicy: oneOf", bootstrap + "conditionPolicy: anyOf"},
		"spec.enforcementMode":              {"enforcementMode: null", "enforcementMode: once"},
		"spec.taint":                        {"taint: null"},
		"spec.taint.key": {
			key("null"), key("example.com/a"), key("readinessxk8s.io/a"), key("readiness.k8s.io/"), key("readiness.k8s.io/a/b"),
			key("readiness.k8s.io/-a"), key("readiness.k8s.io/a."), key("readiness.k8s.io/" + x(64)),
		},
		"spec.taint.value":  {value(x(64)), value("not yet")},
		"spec.taint.effect": {"taint: {key: readiness.k8s.io/a}", "taint: {key: readiness.k8s.io/a, effect: Evict}"},
		"spec.nodeSelector": {"nodeSelector: null", "nodeSelector: {}", "nodeSelector: {matchLabels: {}, matchExpressions: []}"},
	} {
		for _, spec := range specs {
			if err := r.client.Create(ctx, written(t, spec), client.DryRunAll); field == accepted {
				assert.NoError(t, err, spec)
			} else {
				assert.ErrorContains(t, err, field+": ", spec)
			}
		}
	}
}

func TestOnlyDryRunCanBeChanged(t *testing.T) {
	r := newRig(t)
	require.NoError(t, r.client.Create(ctx, written(t, "")))
	change := func(fields string) error {
		patch, err := yaml.YAMLToJSON([]byte("{spec: {" + fields + "}}"))
		require.NoError(t, err)
		return r.patch("r", string(patch))
	}
	for _, fields := range []string{"dryRun: true", "dryRun: null", "conditionPolicy: allOf", "conditionPolicy: null"} {
		assert.NoError(t, change(fields), fields)
	}
	for _, fields := range []string{
		"conditions: [{type: A, requiredStatus: 'False'}]", "conditions: [{type: A, requiredStatus: 'True', defaultStatus: 'True'}]",
		"conditionPolicy: anyOf", "enforcementMode: bootstrap-only", "nodeSelector: {matchLabels: {zone: a}}",
		"taint: {key: readiness.k8s.io/b}", "taint: {value: b}", "taint: {effect: NoExecute}",
	} {
		field, _, _ := strings.Cut(fields, ":")
		assert.ErrorContains(t, change(fields), field+" is immutable", fields)
	}
}

func TestManifestsAsPeopleWriteThem(t *testing.T) {
	gates := func(t *testing.T, rule *unstructured.Unstructured, taint, satisfying string) {
		r := started(t)
		r.addNode("worker", "node-role.kubernetes.io/worker= kubernetes.io/os=linux")
		r.addNode("control", "pool=b node-role.kubernetes.io/control-plane=")
		require.NoError(t, r.client.Create(ctx, rule, client.FieldValidation("Strict")))
		if results := r.awaitReady(rule.GetName(), "True", "").Status.DryRunResults; results != nil {
			assert.EqualValues(t, 1, results.TaintsToAdd)
			r.setDryRun(rule.GetName(), false)
		}
		r.awaitTaints("worker", taint)
		r.Patch("Node", "worker", `{"status": {"conditions": [`+satisfying+`]}}`, "status")
		r.awaitTaints("worker", "")
		assert.Empty(t, r.taints("control"))
	}
	read := func(t *testing.T, file string) *unstructured.Unstructured {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		rule := &unstructured.Unstructured{}
		require.NoError(t, yaml.Unmarshal(text, rule))
		return rule
	}
	t.Run("empty fields, which Go's types leave out", func(t *testing.T) {
		gates(t, written(t, `dryRun: true, taint: {key: readiness.k8s.io/gate, value: "", effect: NoSchedule},
			nodeSelector: {matchLabels: {}, matchExpressions: [{key: kubernetes.io/os, operator: Exists, values: []}]}`), "gate", `{"type": "A", "status": "True"}`)
	})
	for file, condition := range map[string]string{
		"network-readiness-rule.yaml":        "projectcalico.org/CalicoReady",
		"network-readiness-dryrun-rule.yaml": "projectcalico.org/CalicoReady",
		"v1alpha1_nodereadinessrule.yaml":    "network.kubernetes.io/CNIReady",
	} {
		t.Run(file, func(t *testing.T) {
			gates(t, read(t, testenv.Shared(t, "nodereadiness/"+file)), "NetworkReady", `{"type": "`+condition+`", "status": "True"}`)
		})
	}
}
