package runnerpod

import (
	"cmp"
	"maps"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
)

const (
	// ClaimLabel is on the claims of a RunnerSet's runner. Its value is the runner's name, less Ordinal.
	ClaimLabel = "runner-statefulset-name"
	// Ordinal ends the name of a RunnerSet's runner, as it would that of the only pod of a StatefulSet.
	Ordinal = "-0"
	// WorkVolume is mounted at workDir.
	WorkVolume = "work"
)

// sharedVolumes returns the volumes that the runner has in common with Docker or with its jobs' pods, and their mounts.
func sharedVolumes(spec *v1alpha1.RunnerSpec) (volumes []corev1.Volume, mounts []corev1.VolumeMount) {
	add := func(name, at string, source corev1.VolumeSource) {
		volumes = append(volumes, corev1.Volume{Name: name, VolumeSource: source})
		mounts = append(mounts, corev1.VolumeMount{Name: name, MountPath: at})
	}
	if spec.VolumeSizeLimit == nil || !spec.VolumeSizeLimit.IsZero() {
		add("runner", runnerHome, emptyDir(corev1.StorageMedium(ptr.Deref(spec.VolumeStorageMedium, "")), spec.VolumeSizeLimit))
	}
	work := workDir(spec)
	if InContainerMode(spec) {
		claim := &corev1.PersistentVolumeClaimTemplate{Spec: *spec.WorkVolumeClaimTemplate}
		add(WorkVolume, work, corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{VolumeClaimTemplate: claim}})
	}
	if HasSidecar(spec) {
		add(WorkVolume, work, emptyDir(corev1.StorageMediumDefault, nil))
		add("var-run", "/run", emptyDir(corev1.StorageMediumMemory, cmp.Or(spec.DockerVarRunVolumeSizeLimit, new(resource.MustParse("1M")))))
	}
	return volumes, mounts
}

func workDir(spec *v1alpha1.RunnerSpec) string {
	work := cmp.Or(spec.WorkDir, defaultWorkDir)
	if path.IsAbs(work) {
		return work
	}
	return path.Join(runnerHome, work)
}

// IsWorkDir reports whether a path is that at which jobs run.
func IsWorkDir(spec *v1alpha1.RunnerSpec, at string) bool {
	return path.Clean(at) == path.Clean(workDir(spec))
}

func emptyDir(medium corev1.StorageMedium, limit *resource.Quantity) corev1.VolumeSource {
	return corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: medium, SizeLimit: limit}}
}

// ClaimTemplates are those of a RunnerSet's runner. Any other has none.
func ClaimTemplates(spec *v1alpha1.RunnerSpec) []corev1.PersistentVolumeClaim {
	return cmp.Or(spec.FromRunnerSet, &v1alpha1.FromRunnerSet{}).VolumeClaimTemplates
}

// Claims have no owner, since the garbage collector would take one before its volume is marked for reuse.
func Claims(runner *v1alpha1.Runner) (claims []*corev1.PersistentVolumeClaim) {
	own := labels.Set{ClaimLabel: strings.TrimSuffix(runner.Name, Ordinal)}
	for _, template := range ClaimTemplates(&runner.Spec) {
		claims = append(claims, &corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: runner.Namespace, Name: claimName(template.Name, runner.Name),
				Labels: labels.Merge(template.Labels, own), Annotations: maps.Clone(template.Annotations),
			},
			Spec: *template.Spec.DeepCopy(),
		})
	}
	return claims
}

func claimVolumes(runner *v1alpha1.Runner) (volumes []corev1.Volume) {
	for _, template := range ClaimTemplates(&runner.Spec) {
		source := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claimName(template.Name, runner.Name)}
		volumes = append(volumes, corev1.Volume{Name: template.Name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: source}})
	}
	return volumes
}

func claimName(template, runner string) string { return template + "-" + runner }

// IsClaimOf reports whether a claim's name is one that a runner would be given.
func IsClaimOf(claim, runner string) bool { return strings.HasSuffix(claim, claimName("", runner)) }
