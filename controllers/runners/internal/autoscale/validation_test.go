package autoscale

import (
	"fmt"
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestTheCRDRefusesAnInvalidSpecNamingTheField(t *testing.T) {
	w := newWorld(t)
	window := func(end, fields string) string {
		return "scheduledOverrides: [{startTime: '2026-01-01T09:00:00+09:00', endTime: '" + end + "', " + fields + "}]"
	}
	lasting := func(duration string) string {
		return "scaleUpTriggers: [{githubEvent: {workflowJob: {}}, duration: '" + duration + "'}]"
	}
	for fields, fault := range map[string]string{
		"minReplicas: 0, maxReplicas: 0":                       "",
		"minReplicas: null":                                    "spec.minReplicas: Required",
		"maxReplicas: null":                                    "spec.maxReplicas: Required",
		"minReplicas: -1":                                      "spec.minReplicas",
		"minReplicas: 6":                                       "must not exceed maxReplicas",
		"maxReplicas: 4294967296":                              "spec.maxReplicas",
		"scaleDownDelaySecondsAfterScaleOut: -1":               "spec.scaleDownDelaySecondsAfterScaleOut",
		"scaleTargetRef: {name: pool, kind: RunnerDeployment}": "",
		"scaleTargetRef: {name: pool, kind: ''}":               "",
		"scaleTargetRef: {name: pool, kind: RunnerSet}":        "",
		"scaleTargetRef: {name: pool, kind: Deployment}":       "spec.scaleTargetRef.kind",
		"scaleTargetRef: {name: ''}":                           "spec.scaleTargetRef.name",

		"metrics: [" + busyMetric + ", " + queueMetric + "]":                      "",
		"metrics: [" + queueMetric + ", " + busyMetric + "]":                      "spec.metrics: ",
		"metrics: [" + busyMetric + ", " + busyMetric + "]":                       "spec.metrics: ",
		"metrics: [" + busyMetric + ", " + queueMetric + ", " + queueMetric + "]": "spec.metrics: ",
		"metrics: [{type: Load}]":                                                 "spec.metrics[0].type",

		busy("scaleUpThreshold: '0.75', scaleDownThreshold: '.25', scaleUpFactor: '2', scaleDownFactor: '5e-1'"): "",
		busy("scaleUpThreshold: '', scaleUpFactor: '', scaleUpAdjustment: 2, scaleDownFactor: '0.5'"):            "",
		busy("scaleUpThreshold: high"):                         "spec.metrics[0].scaleUpThreshold",
		busy("scaleUpThreshold: '75%'"):                        "must be a number",
		busy("scaleDownThreshold: '25%'"):                      "must be a number",
		busy("scaleUpThreshold: 0.8"):                          "spec.metrics[0].scaleUpThreshold",
		busy("scaleDownFactor: '-1'"):                          "spec.metrics[0].scaleDownFactor",
		busy("scaleUpFactor: 'NaN'"):                           "spec.metrics[0].scaleUpFactor",
		busy("scaleUpFactor: '1e999999999'"):                   "spec.metrics[0].scaleUpFactor",
		busy("scaleUpAdjustment: -1"):                          "spec.metrics[0].scaleUpAdjustment",
		busy("scaleUpFactor: '2', scaleUpAdjustment: 1"):       "spec.metrics[0].scaleUpAdjustment",
		busy("scaleDownFactor: '0.5', scaleDownAdjustment: 1"): "spec.metrics[0].scaleDownAdjustment",
		busy("scaleDownThreshold: '0.9'"):                      "spec.metrics[0].scaleDownThreshold",
		busy("scaleUpThreshold: '0.2'"):                        "spec.metrics[0].scaleDownThreshold",

		window("2027-06-01T00:00:00Z", "minReplicas: 0"):                       "",
		window("2026-01-02T00:00:00Z", "recurrenceRule: {frequency: Daily}"):   "",
		window("2026-02-01T00:00:00Z", "recurrenceRule: {frequency: Monthly}"): "",
		window("2026-01-02T00:00:01Z", "recurrenceRule: {frequency: Daily}"):   "spec.scheduledOverrides[0].endTime",
		window("2026-01-09T00:00:00Z", "recurrenceRule: {frequency: Weekly}"):  "spec.scheduledOverrides[0].endTime",
		window("2026-01-02T00:00:00Z", "recurrenceRule: {frequency: Hourly}"):  "spec.scheduledOverrides[0].recurrenceRule.frequency",
		window("2026-01-02T00:00:00Z", "recurrenceRule: {untilTime: soon}"):    "spec.scheduledOverrides[0].recurrenceRule.untilTime",
		window("2026-01-02T00:00:00Z", "minReplicas: -1"):                      "spec.scheduledOverrides[0].minReplicas",
		window("2026-01-01T00:00:00Z", ""):                                     "must be after startTime",
		window("2026-01-02t00:00:00z", ""):                                     "spec.scheduledOverrides[0].endTime",

		lasting("1h30m"):        "",
		lasting("1d"):           "spec.scaleUpTriggers[0].duration",
		lasting("-5m"):          "spec.scaleUpTriggers[0].duration",
		lasting("99999999999h"): "spec.scaleUpTriggers[0].duration",

		"scaleUpTriggers: [{githubEvent: {checkRun: {types: [created], status: queued}}, amount: 1}, {githubEvent: {pullRequest: {branches: [main]}}}]": "",
		"scaleUpTriggers: [{githubEvent: {workflowJob: {}}}, {githubEvent: {push: {}}}]":                                                                "spec.scaleUpTriggers: ",

		"capacityReservations: [{replicas: 1, effectiveTime: null}, {replicas: 1}]": "",
		"capacityReservations: [{replicas: -1}]":                                    "spec.capacityReservations[0].replicas",
	} {
		hra := &unstructured.Unstructured{Object: parse(t, map[string]any{}, "apiVersion: actions.summerwind.dev/v1alpha1, kind: HorizontalRunnerAutoscaler, metadata: {name: pool}")}
		hra.SetNamespace(w.Namespace)
		spec := parse(t, map[string]any{}, "scaleTargetRef: {name: pool}, minReplicas: 1, maxReplicas: 5")
		maps.Copy(spec, parse(t, map[string]any{}, fields))
		hra.Object["spec"] = spec
		err := w.client.Create(t.Context(), hra, client.DryRunAll, client.FieldValidation("Strict"))
		if fault != "" {
			assert.ErrorContains(t, err, fault, fields)
			assert.NotContains(t, fmt.Sprint(err), "to 'double'", fields)
		} else if assert.NoError(t, err, fields) {
			require.NoError(t, w.client.Scheme().Convert(hra, &autoscaler{}, nil), "the controller can read %s", fields)
		}
	}
}
