package language

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	celPod = `{kind: Pod, metadata: {name: web, creationTimestamp: "2020-01-01T00:00:00Z", labels: {app: web}},
spec: {priority: 3, volumes: [{name: v, emptyDir: {}}], containers: [{name: c, readinessProbe: {httpGet: {port: http}}, resources: {requests: {cpu: 500m, memory: 1Gi}}}]},
status: {conditions: [{type: Ready, status: "True", lastProbeTime: null}]}}`
	onWidgets = "resourceRef: {apiGroup: example.com/v1, kind: Widget}, "
)

func celOf(expression string) string { return "{cel: {expression: " + strconv.Quote(expression) + "}}" }

func celSelector(expression string) string {
	return "selector: {matchExpressions: [" + celOf(expression) + "]}"
}

func assertHold(t *testing.T, kind, object string, expressions ...string) {
	for _, expression := range expressions {
		for text, want := range map[string]bool{expression: true, "!(" + expression + ")": false} {
			got, err := stageOf(t, kind+celSelector(text)).Matches(objectOf(t, object))
			assert.NoError(t, err, text)
			assert.Equal(t, want, got, text)
		}
	}
}

func TestCELOnTypedObjects(t *testing.T) {
	const requests = "self.spec.containers[0].resources.requests"
	assertHold(t, "", celPod,
		"self.kind == 'Pod' && self.metadata.name.startsWith('w') && self.metadata.name.matches('^w.b$')",
		"self.status.podIP == '' && !self.spec.hostNetwork && self.spec.activeDeadlineSeconds == 0",
		"!has(self.metadata.deletionTimestamp) && has(self.metadata.labels.app) && !has(self.spec.affinity.nodeAffinity)",
		"size(self.metadata.finalizers) == 0 && !('a' in self.metadata.annotations) && self.metadata.labels['app'] == 'web'",
		"self.spec.priority + 1 == 4 && self.spec.priority > 2.5",
		"self.status.conditions.exists(c, c.type == 'Ready' && c.reason == '' && !has(c.lastProbeTime))",
		"(self.spec.initContainers + self.spec.containers).map(c, c.name) == ['c']",
		"has(self.spec.volumes[0].emptyDir) && self.spec.containers[0].readinessProbe.httpGet.port == 'http'",
		"Now() - self.metadata.creationTimestamp > duration('1h')",
		"UnixSecond(self.metadata.creationTimestamp) == 1577836800.0 && Now().UnixSecond() > 1.6e9",
		"SinceSecond(self) > 1e8 && self.SinceSecond() < 1e10",
		"Rand() >= 0.0 && Rand() < 1.0 && Rand() != Rand()",
		requests+".cpu == Quantity('0.5') && "+requests+"['memory'] > '900Mi'.Quantity()",
		requests+"['gpu'] == Quantity('0') && !has("+requests+".gpu) && 'cpu' in "+requests+" && "+requests+".all(k, k != '')",
		"Quantity('1') + Quantity('500m') - Quantity('1') == Quantity('1') / 2 && -Quantity('2') * 1.5 == Quantity('-3')",
		"double(Quantity('500m')) == 0.5 && int(Quantity('1Ki')) == 1024 && string(Quantity('1024Mi')) == '1Gi'",
	)
	assertHold(t, "resourceRef: {kind: Node}, ", "{status: {allocatable: {cpu: '4'}}}",
		"!self.spec.unschedulable && self.status.allocatable.cpu >= Quantity('4') && self.status.nodeInfo.architecture == ''")
}

func TestCELOnOtherKinds(t *testing.T) {
	assertHold(t, onWidgets, `{metadata: {creationTimestamp: "2020-01-01T00:00:00Z"}, spec: {size: 3, ratio: 0.5, none: null, parts: [{id: 1}], disk: 2Gi}}`,
		"self.spec.size == 3 && self.spec.size == 3.0 && self.spec.size * 2 == 6 && self.spec.ratio < 1",
		"!has(self.status) && self.spec.none == null && self.spec.parts.all(p, p.id in [1]) && self.spec.parts == [{'id': 1}]",
		"self.SinceSecond() > 1e8 && Quantity(self.spec.disk) > Quantity('1Gi')",
	)
}

func TestCELErrorAbandonsEveryStageOfTheObject(t *testing.T) {
	digits := "[" + strings.Repeat("0,", 99) + "0]"
	sound := stageOf(t, onWidgets+"selector: {}")
	for spec, want := range map[string]string{
		celSelector("self.status.phase == 'Up'"):      "matchExpressions[0].cel.expression: no such key: status; guard it with has()",
		celSelector("self.spec"):                      "the result is a map, not true or false",
		celSelector("Quantity('1e99999999') > 1"):     "is not a quantity",
		"selector: {}, weightFrom: " + celOf("'5'"):   "spec.weightFrom.cel.expression: the result is a string",
		"selector: {}, weightFrom: " + celOf("1 / 0"): "division by zero",
		celSelector(fmt.Sprintf("%[1]s.all(a, %[1]s.all(b, %[1]s.all(c, %[1]s.all(d, %[1]s.all(e, true)))))", digits)): "the CEL expression was cut off",
	} {
		var failure error
		assert.Nil(t, Choose([]*Stage{sound, stageOf(t, onWidgets+spec)}, objectOf(t, "{spec: {}}"), rand.New(rand.NewPCG(1, 2)), func(_ *Stage, err error) { failure = err }))
		assert.ErrorContains(t, failure, want)
	}

	jqFirst := stageOf(t, onWidgets+"selector: {matchExpressions: ["+celOf("self.status.up")+", {key: .status, operator: Exists}]}")
	assert.Same(t, sound, Choose([]*Stage{jqFirst, sound}, objectOf(t, "{}"), nil, nil))
}

func TestCELWeights(t *testing.T) {
	for expression, want := range map[string]float64{
		"self.spec.priority": 3, "2.9": 2, "4u": 4, "true": 1, "false": 0, "duration('1us')": 1000, "-2": -2, "0.0 / 0.0": unusable,
	} {
		got, err := stageOf(t, "weight: 7, weightFrom: {expressionFrom: '\"9\"', cel: {expression: "+strconv.Quote(expression)+"}}").weight.of(objectOf(t, celPod))
		require.NoError(t, err)
		assert.InDelta(t, want, got, 0, expression)
	}
}

func TestCELDelays(t *testing.T) {
	draw := func(delay string) (time.Duration, error) {
		return stageOf(t, "delay: {"+delay+"}").Delay(objectOf(t, celPod), time.Now(), rand.New(rand.NewPCG(1, 2)))
	}
	for expression, want := range map[string]time.Duration{
		"1500": 1500, "2.5e9": 2500 * time.Millisecond, "duration('3s')": 3 * time.Second, "'4s'": 4 * time.Second,
		"self.metadata.creationTimestamp - Now()": 0,
	} {
		for _, field := range []string{"durationFrom", "jitterDurationFrom"} {
			got, err := draw("durationMilliseconds: 9000, " + field + ": " + celOf(expression))
			require.NoError(t, err)
			assert.Equal(t, want, got, "%s: %s", field, expression)
		}
	}
	for _, expression := range []string{"1 / 0", "'soon'", "true", "Now()"} {
		for _, field := range []string{"durationFrom", "jitterDurationFrom"} {
			got, err := draw("durationMilliseconds: 9000, " + field + ": " + celOf(expression))
			assert.ErrorIs(t, err, ErrUndelayed, expression)
			assert.Zero(t, got)
		}
	}
}
