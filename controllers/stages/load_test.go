package stages

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/controllers/stages/internal/language"
)

const (
	stageHead = "apiVersion: kwok.x-k8s.io/v1alpha1\nkind: Stage\nmetadata: {name: mine}\nspec:\n"
	podStage  = stageHead + "  resourceRef: {kind: Pod}\n"
	goodStage = podStage + "  selector: {}\n"
)

func loadText(t *testing.T, text string) (Set, error) {
	path := filepath.Join(t.TempDir(), "stages.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return Load(path)
}

func TestLoadNamesFileLineStageAndField(t *testing.T) {
	expression := func(text string) string { return podStage + "  selector: {matchExpressions: [" + text + "]}" }
	for want, text := range map[string]string{
		`unknown field "spec.next.statusTemplat"`:                                                  goodStage + "  next: {statusTemplat: x}",
		"spec.weight: expected a whole number, found string":                                       goodStage + "  weight: heavy",
		"spec.selector.matchExpressions.values: expected a string":                                 expression("{key: .a, operator: In, values: [true]}"),
		"spec.selector.matchExpressions[0].key: bad jq expression":                                 expression("{key: '.a |', operator: Exists}"),
		"spec.selector.matchExpressions[0].jq.key: bad jq expression":                              expression("{jq: {key: nosuch, operator: Exists}}"),
		`spec.selector.matchExpressions[0].operator: "Is" is not`:                                  expression("{key: .a, operator: Is}"),
		"spec.selector.matchExpressions[0].values: In needs":                                       expression("{key: .a, operator: In}"),
		"spec.selector.matchExpressions[0].values: Exists takes no":                                expression("{key: .a, operator: Exists, values: [a]}"),
		`spec.selector.matchExpressions[0].cel.expression: bad CEL expression "1": it gives a int`: expression("{cel: {expression: '1'}}"),
		`spec.weightFrom.cel.expression: bad CEL expression "self.spek": 1:5: undefined field`:     goodStage + "  weightFrom: {cel: {expression: self.spek}}",
		`spec.delay.jitterDurationFrom.cel.expression: bad CEL expression "1 +"`:                   goodStage + "  delay: {jitterDurationFrom: {cel: {expression: '1 +'}}}",
		"spec.delay.durationMilliseconds: 9999999999999999 is more":                                goodStage + "  delay: {durationMilliseconds: 9999999999999999}",
		`spec.next.statusTemplate: template line 1: function "NodePort"`:                           goodStage + "  next: {statusTemplate: '{{ NodePort }}'}",
		`spec.steps[0].patch.type: "apply" is not`:                                                 goodStage + "  steps: [{patch: {type: apply}}]",
		"spec.steps[0].apply.type: a subresource can only be patched":                              goodStage + "  steps: [{apply: {type: create, subresource: status}}]",
		`spec.resourceRef.apiGroup: "apps" is not an apiVersion`:                                   stageHead + "  resourceRef: {apiGroup: apps, kind: Deployment}",
		`spec.resourceRef.kind: "" is not`:                                                         stageHead + "  selector: {}",
		`apiVersion: "kwok.x-k8s.io/v2" is not supported`:                                          strings.Replace(goodStage, "v1alpha1", "v2", 1),
	} {
		_, err := loadText(t, goodStage+"---\n"+text)
		assert.ErrorContains(t, err, `stages.yaml:8: Stage "mine": `+want)
	}
}

func TestLoadRefusesWhatItWouldNotHonour(t *testing.T) {
	for text, want := range map[string]string{
		strings.Replace(goodStage, "kind: Stage", "kind: Stages", 1):                                                                  "write kind: Stage",
		"{apiVersion: kwok.x-k8s.io/v1alpha1, kind: ClusterLogs, metadata: {name: all}, spec: {logs: [{}]}}":                          `stages.yaml:1: ClusterLogs "all": spec.logs[0].logsFile`,
		"{apiVersion: kwok.x-k8s.io/v1alpha1, kind: ClusterResourceUsage, spec: {usages: [{usage: {cpu: {value: '1e-999999999'}}}]}}": "exponent is too large",
		"{apiVersion: kwok.x-k8s.io/v1alpha1, kind: Logs, metadata: {name: web}, spec: {selector: {}}}":                               "use ClusterLogs",
		configurationHead + "options: {nodeIp: 10.0.0.1}":                                                                             `KwokConfiguration: unknown field "options.nodeIp"`,
		configurationHead + "options: {nodePort: http}":                                                                               "options.nodePort: expected a whole number",
		"{apiVersion: v1, kind: Service, metadata: {name: web}}":                                                                      "stages.yaml: no Stage found",
	} {
		_, err := loadText(t, text)
		assert.ErrorContains(t, err, want)
	}
	_, err := Load("missing.yaml")
	assert.ErrorContains(t, err, "missing.yaml")
}

func TestLoadReadsConfigMapsAndWarns(t *testing.T) {
	inner := goodStage + "  delay: {durationMilliseconds: 500, jitterDurationMilliseconds: 100}\n"
	text := "\ufeff{apiVersion: v1, kind: Service, metadata: {name: web}}\n---\n---\n" +
		"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: config}\ndata:\n  note: '{ not yaml'\n  stages.yaml: |\n    " + strings.ReplaceAll(inner, "\n", "\n    ")
	set, err := loadText(t, strings.ReplaceAll(text, "\n", "\r\n"))
	require.NoError(t, err)
	assert.Len(t, set.stages, 1)
	require.Len(t, set.Warnings, 2)
	assert.Contains(t, set.Warnings[0], `Service "web": skipped`)
	assert.Contains(t, set.Warnings[1], `ConfigMap "config": stages.yaml:1: Stage "mine": spec.delay.jitterDurationMilliseconds`)
}

func TestFilesReplaceBuiltinsByKind(t *testing.T) {
	set, err := loadText(t, goodStage)
	require.NoError(t, err)
	names := func(lease time.Duration) (names []string) {
		stages, err := Options{Stages: set, LeaseDuration: lease}.fixedStages()
		require.NoError(t, err)
		for _, stage := range stages {
			names = append(names, stage.Name)
		}
		return names
	}
	assert.Equal(t, language.Pod, set.stages[0].Kind)
	assert.ElementsMatch(t, []string{"mine", "builtin-node-endpoint", "builtin-node-ready"}, names(time.Minute))
	assert.ElementsMatch(t, []string{"mine", "builtin-node-endpoint", "builtin-node-ready", "builtin-node-heartbeat"}, names(0))
}

func TestJQKeyWithAHyphenGetsAHint(t *testing.T) {
	_, err := loadText(t, podStage+"  selector: {matchExpressions: [{key: .metadata.labels.my-app, operator: Exists}]}")
	assert.ErrorContains(t, err, `needs quotes, as in .metadata.labels["my-app"]`)
}

func TestWarningsAboutWhatWouldSurprise(t *testing.T) {
	for document, want := range map[string]string{
		"delay: {durationMilliseconds: 500, jitterDurationMilliseconds: 0}":                                          "the delay is 0s and not 500ms",
		"\n---\n{apiVersion: kwok.x-k8s.io/v1alpha1, kind: ClusterExec, metadata: {name: all}}":                      "--pods=real",
		"\n---\n{apiVersion: kwok.x-k8s.io/v1alpha1, kind: ClusterPortForward, spec: {forwards: [{command: [nc]}]}}": "command: the entry is left out",
	} {
		file := filepath.Join(t.TempDir(), "stages.yaml")
		require.NoError(t, os.WriteFile(file, []byte(goodStage+"  "+document+"\n"), 0o600))
		set, err := Load(file)
		require.NoError(t, err)
		require.Len(t, set.Warnings, 1)
		assert.Contains(t, set.Warnings[0], want)
	}
}
