package autoscale

import (
	"fmt"
	"math/big"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
)

// warnings names the settings that are valid, but will not do what they seem to.
func warnings(spec v1alpha1.AutoscalerSpec, webhookOn bool) (found []string) {
	_, onJobs := jobTrigger(spec)
	switch {
	case onJobs && !webhookOn:
		found = append(found, "spec.scaleUpTriggers does nothing, as the controller runs without --github-webhook-address")
	case !onJobs && len(spec.ScaleUpTriggers) > 0:
		found = append(found, "spec.scaleUpTriggers does nothing, as only githubEvent.workflowJob scales runners")
	}
	raises := func(o v1alpha1.ScheduledOverride) bool { return ptr.Deref(o.MinReplicas, 0) > 0 }
	switch {
	case spec.MaxReplicas == 0:
		found = append(found, "the pool can never leave zero, as spec.maxReplicas is 0")
	case spec.MinReplicas > 0, onJobs && webhookOn, slices.ContainsFunc(spec.Metrics, isQueueMetric), slices.ContainsFunc(spec.ScheduledOverrides, raises):
	default:
		found = append(found, fmt.Sprintf("the pool can never leave zero; raise spec.minReplicas, or add the metric %s or a workflowJob trigger", v1alpha1.QueueMetric))
	}
	return slices.Concat(found, metricWarnings(spec.Metrics), scheduleWarnings(spec.ScheduledOverrides))
}

func metricWarnings(metrics []v1alpha1.Metric) (found []string) {
	one := big.NewRat(1, 1)
	for i, m := range metrics {
		if m.Type != v1alpha1.BusyMetric || checkFields(m) != nil {
			continue
		}
		warnIf := func(holds bool, field string, value v1alpha1.Decimal, effect string) {
			if holds {
				found = append(found, fmt.Sprintf("spec.metrics[%d].%s is %s, so %s", i, field, value, effect))
			}
		}
		up := exact(m.ScaleUpThreshold, defaultUpThreshold)
		warnIf(up.Cmp(one) > 0, "scaleUpThreshold", m.ScaleUpThreshold, "a fully busy pool does not grow; give a share such as '0.75'")
		warnIf(up.Sign() == 0, "scaleUpThreshold", m.ScaleUpThreshold, "even an idle pool grows; give a share such as '0.75'")
		warnIf(exact(m.ScaleDownThreshold, defaultDownThreshold).Cmp(one) > 0, "scaleDownThreshold", m.ScaleDownThreshold, "even a fully busy pool shrinks; give a share such as '0.25'")
		warnIf(exact(m.ScaleUpFactor, defaultUpFactor).Cmp(one) <= 0, "scaleUpFactor", m.ScaleUpFactor, "a busy pool does not grow; give more than 1")
		warnIf(exact(m.ScaleDownFactor, defaultDownFactor).Cmp(one) >= 0, "scaleDownFactor", m.ScaleDownFactor, "an idle pool does not shrink; give less than 1")
	}
	return found
}

// scheduleWarnings leaves out days and weeks, which repeat alike at any offset.
func scheduleWarnings(overrides []v1alpha1.ScheduledOverride) (found []string) {
	for i, o := range overrides {
		if utc := o.StartTime.UTC(); periods[o.RecurrenceRule.Frequency].months > 0 && utc.Day() != o.StartTime.Day() {
			found = append(found, fmt.Sprintf("spec.scheduledOverrides[%d].startTime repeats on day %d, not %d, as it is %s in UTC; write it in UTC",
				i, utc.Day(), o.StartTime.Day(), utc.Format(time.RFC3339)))
		}
	}
	return found
}
