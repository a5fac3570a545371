package plan

import (
	"slices"
	"strings"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
	"github.com/crdlink/crdlink/controllers/runners/internal/runnerpod"
	"github.com/crdlink/crdlink/internal/runners/github"
)

var specPath = field.NewPath("spec")

// ValidateRunner repeats the CRD's rules, since objects stored under another CRD have not met them. The rest of a pod
// is the API server's to judge.
func ValidateRunner(runner *v1alpha1.Runner) error {
	return summarize(validateRunnerSpec(&runner.Spec, specPath))
}

// ValidateSet also checks what CEL cannot: the template's metadata, and the selector's values and expressions.
func ValidateSet(set *v1alpha1.RunnerReplicaSet) error {
	spec := &set.Spec
	template := specPath.Child("template")
	problems := slices.Concat(
		apivalidation.ValidateNonnegativeField(int64(Replicas(spec)), specPath.Child("replicas")),
		metavalidation.ValidateLabels(spec.Template.Labels, template.Child("metadata", "labels")),
		apivalidation.ValidateAnnotations(spec.Template.Annotations, template.Child("metadata", "annotations")),
		validateRunnerSpec(&spec.Template.Spec, template.Child("spec")),
	)
	if selector, err := metav1.LabelSelectorAsSelector(spec.Selector); err != nil {
		problems = append(problems, field.Invalid(specPath.Child("selector"), field.OmitValueType{}, err.Error()))
	} else if spec.Selector != nil && !selector.Matches(labels.Set(spec.Template.Labels)) {
		problems = append(problems, field.Invalid(specPath.Child("selector"), field.OmitValueType{}, "must match the labels in template.metadata"))
	}
	return summarize(problems)
}

// ValidateDeployment checks the set that a deployment would make.
func ValidateDeployment(deployment *v1alpha1.RunnerDeployment) error {
	if len(deployment.Name) > validation.DNS1123LabelMaxLength {
		return field.Invalid(field.NewPath("metadata", "name"), deployment.Name, "must have at most 63 characters, as it becomes a label's value")
	}
	return ValidateSet(NewSet(deployment))
}

func validateRunnerSpec(spec *v1alpha1.RunnerSpec, path *field.Path) (problems field.ErrorList) {
	if spec.Unreadable != "" {
		return field.ErrorList{field.Invalid(path, field.OmitValueType{}, "has a number or a quantity that no pod can have: "+spec.Unreadable)}
	}
	if github.Scope(spec.Scope).Validate() != nil {
		problems = append(problems, field.Required(path, "set exactly one of enterprise (a slug), organization (a login) and repository (owner/name)"))
	}
	for i, label := range spec.Labels {
		if strings.TrimSpace(label) == "" || strings.Contains(label, ",") {
			problems = append(problems, field.Invalid(path.Child("labels").Index(i), label, "must not be empty or hold a comma"))
		}
	}
	if limit := spec.VolumeSizeLimit; limit != nil && limit.IsZero() && runnerpod.HasSidecar(spec) {
		problems = append(problems, field.Invalid(path.Child("volumeSizeLimit"), 0, "must be above 0 with the Docker sidecar"))
	}
	if spec.ContainerMode != "" {
		problems = append(problems, field.Forbidden(path.Child("containerMode"), "is not supported"))
	}
	if spec.WorkVolumeClaimTemplate != nil {
		problems = append(problems, field.Forbidden(path.Child("workVolumeClaimTemplate"), "is not supported"))
	}
	return problems
}

// summarize sorts problems found in maps, or the message would change with every pass.
func summarize(problems field.ErrorList) error {
	slices.SortFunc(problems, func(a, b *field.Error) int { return strings.Compare(a.Error(), b.Error()) })
	return problems.ToAggregate()
}
