// Package runnerpod builds a runner's pod, and reads from a pod how far the runner has come.
package runnerpod

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
)

const (
	// Label marks every runner's pod. Its value is empty.
	Label = "actions-runner"
	// HashLabel identifies the spec that a pod was made from.
	HashLabel = "pod-template-hash"
	// IDAnnotation holds GitHub's ID for the runner.
	IDAnnotation = "actions-runner/id"

	secretAnnotation = "actions-runner/github-api-creds-secret"
	runnerName       = "runner"
	runnerHome       = "/runner"
	defaultWorkDir   = runnerHome + "/_work"
)

// Defaults are the controller's settings for pods.
type Defaults struct {
	RunnerImage, DockerImage string
	// GitHubURL is the web base, not the API's.
	GitHubURL string
}

// Build returns the pod of a runner, without owners. It shares no memory with the runner.
func Build(runner *v1alpha1.Runner, token string, defaults Defaults) *corev1.Pod {
	spec := runner.Spec.DeepCopy()
	main := runnerContainer(spec, defaults.RunnerImage)
	main.Env = merge(injected(runner.Name, token, defaults.GitHubURL, spec), main.Env, envName)
	containers := []corev1.Container{main}
	if HasSidecar(spec) {
		containers = append(containers, dockerContainer(spec, defaults.DockerImage, main.Image))
	}
	others := slices.DeleteFunc(slices.Clone(spec.Containers), func(c corev1.Container) bool { return c.Name == runnerName || c.Name == dockerName })
	volumes, _ := sharedVolumes(spec)
	return &corev1.Pod{
		ObjectMeta: metadata(runner),
		Spec: corev1.PodSpec{
			// A restarted container would register again with a token that may have expired.
			RestartPolicy:                 corev1.RestartPolicyNever,
			Containers:                    slices.Concat(containers, others, spec.SidecarContainers),
			InitContainers:                spec.InitContainers,
			Volumes:                       merge(spec.Volumes, volumes, func(v corev1.Volume) string { return v.Name }),
			NodeSelector:                  spec.NodeSelector,
			Affinity:                      spec.Affinity,
			Tolerations:                   spec.Tolerations,
			ServiceAccountName:            spec.ServiceAccountName,
			AutomountServiceAccountToken:  spec.AutomountServiceAccountToken,
			SecurityContext:               spec.SecurityContext,
			ImagePullSecrets:              spec.ImagePullSecrets,
			TerminationGracePeriodSeconds: spec.TerminationGracePeriodSeconds,
			PriorityClassName:             spec.PriorityClassName,
			RuntimeClassName:              spec.RuntimeClassName,
			HostAliases:                   spec.HostAliases,
			TopologySpreadConstraints:     spec.TopologySpreadConstraints,
			DNSPolicy:                     spec.DNSPolicy,
			DNSConfig:                     spec.DNSConfig,
			EnableServiceLinks:            spec.EnableServiceLinks,
		},
	}
}

func metadata(runner *v1alpha1.Runner) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{
		Namespace:   runner.Namespace,
		Name:        runner.Name,
		Labels:      labels.Merge(runner.Labels, labels.Set{Label: "", HashLabel: Hash(v1alpha1.RunnerTemplate{Spec: runner.Spec})}),
		Annotations: maps.Clone(runner.Annotations),
	}
	for _, key := range []string{corev1.LastAppliedConfigAnnotation, IDAnnotation, secretAnnotation} {
		delete(meta.Annotations, key)
	}
	if from := runner.Spec.GitHubAPICredentialsFrom; from != nil {
		metav1.SetMetaDataAnnotation(&meta, secretAnnotation, from.SecretRef.Name)
	}
	return meta
}

func runnerContainer(spec *v1alpha1.RunnerSpec, defaultImage string) corev1.Container {
	c := base(spec, runnerName, spec.Env, spec.Resources, spec.VolumeMounts)
	c.Image = cmp.Or(spec.Image, c.Image, defaultImage)
	c.ImagePullPolicy = cmp.Or(c.ImagePullPolicy, spec.ImagePullPolicy, corev1.PullAlways)
	// The last source wins, and that must be the base.
	c.EnvFrom = slices.Concat(spec.EnvFrom, c.EnvFrom)
	if dockerWithin(spec) {
		privilege(&c)
	}
	return c
}

// base returns the user's container of that name, with its gaps filled.
func base(spec *v1alpha1.RunnerSpec, name string, env []corev1.EnvVar, resources corev1.ResourceRequirements, mounts []corev1.VolumeMount) corev1.Container {
	c := container(spec.Containers, name)
	_, shared := sharedVolumes(spec)
	c.Env = merge(c.Env, env, envName)
	c.VolumeMounts = merge(merge(c.VolumeMounts, mounts, mountPath), shared, mountPath)
	// Requests from one place and limits from the other could contradict each other.
	if len(c.Resources.Requests)+len(c.Resources.Limits)+len(c.Resources.Claims) == 0 {
		c.Resources = resources
	}
	return c
}

func container(containers []corev1.Container, name string) corev1.Container {
	if i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == name }); i >= 0 {
		return containers[i]
	}
	return corev1.Container{Name: name}
}

// injected come first, so that the user's variables can refer to them.
func injected(name, token, gitHubURL string, spec *v1alpha1.RunnerSpec) []corev1.EnvVar {
	group := spec.Group
	if spec.Repository != "" {
		group = ""
	}
	return append([]corev1.EnvVar{
		literal("RUNNER_NAME", name),
		literal("RUNNER_TOKEN", token),
		literal("RUNNER_REPO", spec.Repository),
		literal("RUNNER_ORG", spec.Organization),
		literal("RUNNER_ENTERPRISE", spec.Enterprise),
		literal("RUNNER_LABELS", strings.Join(spec.Labels, ",")),
		literal("RUNNER_GROUP", group),
		literal("RUNNER_WORKDIR", cmp.Or(spec.WorkDir, defaultWorkDir)),
		literal("RUNNER_EPHEMERAL", strconv.FormatBool(ptr.Deref(spec.Ephemeral, true))),
		literal("GITHUB_URL", gitHubURL),
	}, dockerClientEnv(spec)...)
}

// literal keeps the kubelet from expanding a value, as it would a label such as $(RUNNER_TOKEN).
func literal(name, value string) corev1.EnvVar {
	return corev1.EnvVar{Name: name, Value: strings.ReplaceAll(value, "$", "$$")}
}

// merge returns first, then those of second whose keys first lacks.
func merge[T any](first, second []T, key func(T) string) []T {
	merged := slices.Clone(first)
	for _, item := range second {
		if !slices.ContainsFunc(first, func(other T) bool { return key(other) == key(item) }) {
			merged = append(merged, item)
		}
	}
	return merged
}

func envName(v corev1.EnvVar) string { return v.Name }

func mountPath(m corev1.VolumeMount) string { return strings.TrimSuffix(m.MountPath, "/") }
