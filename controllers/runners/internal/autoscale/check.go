package autoscale

import (
	"cmp"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
	"github.com/crdlink/crdlink/controllers/runners/internal/plan"
)

// check also repeats those of the CRD's rules that scaling relies on, since an autoscaler stored under another CRD has not met them.
func check(spec v1alpha1.AutoscalerSpec, target *plan.Pool) error {
	if target.Runner().Unreadable != "" {
		return fmt.Errorf("spec.scaleTargetRef.name: the template of %s is invalid; see its Ready condition", target.Object.GetName())
	}
	for i, metric := range spec.Metrics {
		if err := checkFields(metric); err != nil {
			return fmt.Errorf("spec.metrics[%d].%w", i, err)
		}
	}
	return checkMetrics(spec.Metrics, target.Runner().Scope)
}

func checkFields(m v1alpha1.Metric) error {
	if m.Type != v1alpha1.BusyMetric && m.Type != v1alpha1.QueueMetric {
		return fmt.Errorf("type: %q is neither %s nor %s", m.Type, v1alpha1.BusyMetric, v1alpha1.QueueMetric)
	}
	numbers := map[string]v1alpha1.Decimal{
		"scaleUpThreshold": m.ScaleUpThreshold, "scaleDownThreshold": m.ScaleDownThreshold, "scaleUpFactor": m.ScaleUpFactor, "scaleDownFactor": m.ScaleDownFactor,
	}
	for _, name := range slices.Sorted(maps.Keys(numbers)) {
		if value, ok := new(big.Rat).SetString(string(cmp.Or(numbers[name], "0"))); !ok || value.Sign() < 0 {
			return fmt.Errorf("%s: %q must be a number that is not negative, such as '0.5'", name, numbers[name])
		}
	}
	return nil
}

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

// oldestOfTarget gives the oldest autoscaler of hra's target. It alone scales, since two would undo each other's work forever.
func oldestOfTarget(hra *autoscaler, all []autoscaler) *autoscaler {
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

func hasOwnCredentials(hra *autoscaler) bool {
	own := hra.Spec.GitHubAPICredentialsFrom
	return own != nil && own.SecretRef.Name != ""
}

func credentialsOf(hra *autoscaler, target *plan.Pool) *v1alpha1.CredentialsSource {
	if hasOwnCredentials(hra) {
		return hra.Spec.GitHubAPICredentialsFrom
	}
	return target.Runner().GitHubAPICredentialsFrom
}
