package plan

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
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

// fieldPaths are where a kind has a runner's own fields, and those of its pod.
type fieldPaths struct{ runner, pod *field.Path }

var templatePath = specPath.Child("template")

// ValidateRunner repeats the CRD's rules, since objects stored under another CRD have not met them. The rest of a pod
// is the API server's to judge.
func ValidateRunner(runner *v1alpha1.Runner) error {
	problems := validateRunnerSpec(&runner.Spec, fieldPaths{specPath, specPath})
	if runner.Spec.FromRunnerSet != nil && !strings.HasSuffix(runner.Name, runnerpod.Ordinal) {
		problems = append(problems, field.Forbidden(specPath.Child("fromRunnerSet"), "is for the runners of a RunnerSet; remove it"))
	}
	return summarize(problems)
}

// ValidateSet also checks what CEL cannot: the template's metadata, and the selector's values and expressions.
func ValidateSet(set *v1alpha1.RunnerReplicaSet) error {
	spec := &set.Spec
	paths := fieldPaths{templatePath.Child("spec"), templatePath.Child("spec")}
	if spec.Template.Spec.FromRunnerSet != nil {
		paths.runner = specPath
	}
	problems := slices.Concat(
		apivalidation.ValidateNonnegativeField(int64(Replicas(spec)), specPath.Child("replicas")),
		metavalidation.ValidateLabels(spec.Template.Labels, templatePath.Child("metadata", "labels")),
		apivalidation.ValidateAnnotations(spec.Template.Annotations, templatePath.Child("metadata", "annotations")),
		validateRunnerSpec(&spec.Template.Spec, paths),
	)
	if selector, err := metav1.LabelSelectorAsSelector(spec.Selector); err != nil {
		problems = append(problems, field.Invalid(specPath.Child("selector"), field.OmitValueType{}, err.Error()))
	} else if spec.Selector != nil && !selector.Matches(labels.Set(spec.Template.Labels)) {
		problems = append(problems, field.Invalid(specPath.Child("selector"), field.OmitValueType{}, "must match the labels in template.metadata"))
	}
	return summarize(problems)
}

// maxRunnerSetName leaves room for what follows it in a runner's host name.
const maxRunnerSetName = validation.DNS1123LabelMaxLength - len("-") - suffixLength - len(runnerpod.Ordinal)

// ValidatePool checks the replica set that a pool would make.
func ValidatePool(pool Pool) error {
	name := pool.Object.GetName()
	path := field.NewPath("metadata", "name")
	if pool.Kind == RunnerSetKind && (len(name) > maxRunnerSetName || strings.Contains(name, ".")) {
		return field.Invalid(path, name, fmt.Sprintf("must have at most %d characters and no dot, as it begins the runners' host names", maxRunnerSetName))
	}
	if len(name) > validation.DNS1123LabelMaxLength {
		return field.Invalid(path, name, "must have at most 63 characters, as it becomes a label's value")
	}
	return ValidateSet(NewSet(pool))
}

func validateRunnerSpec(spec *v1alpha1.RunnerSpec, paths fieldPaths) (problems field.ErrorList) {
	path := paths.runner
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
	if runnerpod.InContainerMode(spec) {
		problems = append(problems, validateWorkClaim(spec.WorkVolumeClaimTemplate, path.Child("workVolumeClaimTemplate"))...)
		problems = append(problems, validateWorkIsFree(spec, paths)...)
	} else if spec.ContainerMode != "" {
		problems = append(problems, field.NotSupported(path.Child("containerMode"), spec.ContainerMode, []string{v1alpha1.ContainerModeKubernetes}))
	}
	return append(problems, validateClaimNames(spec)...)
}

func validateWorkClaim(claim *corev1.PersistentVolumeClaimSpec, path *field.Path) (problems field.ErrorList) {
	if claim == nil {
		return field.ErrorList{field.Required(path, "containerMode needs it, with storageClassName, accessModes and resources")}
	}
	if len(claim.AccessModes) == 0 {
		problems = append(problems, field.Required(path.Child("accessModes"), "give ReadWriteOnce or ReadWriteMany"))
	}
	if claim.Resources.Requests.Storage().Sign() <= 0 {
		problems = append(problems, field.Required(path.Child("resources", "requests", "storage"), "give a size, such as 10Gi"))
	}
	// The runner and its job's pod both write to the volume.
	shareable := []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce, corev1.ReadWriteMany}
	for i, mode := range claim.AccessModes {
		if !slices.Contains(shareable, mode) {
			problems = append(problems, field.NotSupported(path.Child("accessModes").Index(i), mode, shareable))
		}
	}
	return problems
}

// validateWorkIsFree finds the user's volumes and mounts that have the name which container mode needs.
func validateWorkIsFree(spec *v1alpha1.RunnerSpec, paths fieldPaths) (problems field.ErrorList) {
	check := func(name string, path *field.Path) {
		if name == runnerpod.WorkVolume {
			problems = append(problems, field.Invalid(path.Child("name"), name, "containerMode adds that volume and its mount, from workVolumeClaimTemplate; remove this one"))
		}
	}
	checkMount := func(mount corev1.VolumeMount, at *field.Path) {
		check(mount.Name, at)
		if mount.Name != runnerpod.WorkVolume && runnerpod.IsWorkDir(spec, mount.MountPath) {
			problems = append(problems, field.Invalid(at.Child("mountPath"), mount.MountPath, "containerMode mounts the volume that jobs share there; remove this mount"))
		}
	}
	for i, volume := range spec.Volumes {
		check(volume.Name, paths.pod.Child("volumes").Index(i))
	}
	for i, claim := range runnerpod.ClaimTemplates(spec) {
		check(claim.Name, specPath.Child("volumeClaimTemplates").Index(i).Child("metadata"))
	}
	for i, mount := range spec.VolumeMounts {
		checkMount(mount, paths.runner.Child("volumeMounts").Index(i))
	}
	if i := slices.IndexFunc(spec.Containers, func(c corev1.Container) bool { return c.Name == runnerpod.ContainerName }); i >= 0 {
		for j, mount := range spec.Containers[i].VolumeMounts {
			checkMount(mount, paths.pod.Child("containers").Index(i).Child("volumeMounts").Index(j))
		}
	}
	return problems
}

func validateClaimNames(spec *v1alpha1.RunnerSpec) (problems field.ErrorList) {
	seen := map[string]bool{}
	for i, claim := range runnerpod.ClaimTemplates(spec) {
		path := specPath.Child("volumeClaimTemplates").Index(i).Child("metadata", "name")
		if len(validation.IsDNS1123Label(claim.Name)) > 0 {
			problems = append(problems, field.Invalid(path, claim.Name, "must be a volume's name: up to 63 lower-case letters, digits and hyphens"))
		} else if seen[claim.Name] {
			problems = append(problems, field.Duplicate(path, claim.Name))
		}
		seen[claim.Name] = true
	}
	return problems
}

// summarize sorts problems found in maps, or the message would change with every pass.
func summarize(problems field.ErrorList) error {
	slices.SortFunc(problems, func(a, b *field.Error) int { return strings.Compare(a.Error(), b.Error()) })
	return problems.ToAggregate()
}
