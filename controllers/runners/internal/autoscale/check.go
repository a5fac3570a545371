package autoscale

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
)

// checkMetrics finds the faults that depend on the target's scope, which the CRD's rules cannot see.
func checkMetrics(metrics []v1alpha1.Metric, scope v1alpha1.Scope) error {
	i := slices.IndexFunc(metrics, isQueueMetric)
	switch {
	case i < 0 || scope.Repository != "":
		return nil
	case scope.Enterprise != "":
		return fmt.Errorf("spec.metrics[%d].type: an enterprise's jobs cannot be listed; use %s or a workflowJob trigger", i, v1alpha1.BusyMetric)
	case len(metrics[i].RepositoryNames) == 0:
		return fmt.Errorf("spec.metrics[%d].repositoryNames: name the repositories of %s whose jobs count", i, scope.Organization)
	}
	for j, name := range metrics[i].RepositoryNames {
		if name == "" || strings.Contains(name, "/") {
			return fmt.Errorf("spec.metrics[%d].repositoryNames[%d]: %q is not a repository's name without its owner", i, j, name)
		}
	}
	return nil
}

func isQueueMetric(m v1alpha1.Metric) bool { return m.Type == v1alpha1.QueueMetric }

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
	return found
}

func targetOf(hra *autoscaler) client.ObjectKey {
	return client.ObjectKey{Namespace: hra.Namespace, Name: hra.Spec.ScaleTargetRef.Name}
}

// senior gives the oldest autoscaler of hra's target. It alone scales, since two would undo each other's work forever.
func senior(hra *autoscaler, all []autoscaler) *autoscaler {
	oldest := hra
	for i := range all {
		other := &all[i]
		older := cmp.Or(other.CreationTimestamp.Compare(oldest.CreationTimestamp.Time), cmp.Compare(other.Name, oldest.Name)) < 0
		if older && other.Name != hra.Name && other.DeletionTimestamp == nil && targetOf(other) == targetOf(hra) {
			oldest = other
		}
	}
	return oldest
}

func credentialsOf(hra *autoscaler, target *deployment) *v1alpha1.CredentialsSource {
	if own := hra.Spec.GitHubAPICredentialsFrom; own != nil && own.SecretRef.Name != "" {
		return own
	}
	return target.Spec.Template.Spec.GitHubAPICredentialsFrom
}
