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
	// ContainerName is that of the container that the runner is in.
	ContainerName = "runner"
	// IDAnnotation holds GitHub's ID for the runner.
	IDAnnotation = "actions-runner/id"

	secretAnnotation = "actions-runner/github-api-creds-secret"
	runnerHome       = "/runner"
	defaultWorkDir   = runnerHome + "/_work"
)

// Defaults are the controller's settings for pods.
type Defaults struct {
	RunnerImage, DockerImage string
	// GitHubURL is the web base, not the API's.
	GitHubURL string
	// PullSecrets serve pods that name none, and RegistryMirror specs that have no dockerRegistryMirror.
	PullSecrets    []string
	RegistryMirror string
	// DockerGID owns Docker's socket, unless the sidecar or the runner image's name says otherwise. Empty means 1001.
	DockerGID string
}

// Build returns the pod of a runner, without owners. It shares no memory with the runner.
func Build(runner *v1alpha1.Runner, token string, defaults Defaults) *corev1.Pod {
	spec := runner.Spec.DeepCopy()
	spec.DockerRegistryMirror = cmp.Or(spec.DockerRegistryMirror, &defaults.RegistryMirror)
	main := runnerContainer(spec, defaults.RunnerImage)
	main.Env = merge(injected(runner.Name, token, defaults.GitHubURL, spec), main.Env, envName)
	containers := []corev1.Container{main}
	if HasSidecar(spec) {
		containers = append(containers, dockerContainer(spec, defaults, main.Image))
	}
	others := slices.DeleteFunc(slices.Clone(spec.Containers), func(c corev1.Container) bool { return c.Name == ContainerName || c.Name == dockerName })
	shared, _ := sharedVolumes(spec)

	pod := &corev1.Pod{ObjectMeta: metadata(runner), Spec: copiedFields(runner.Name, spec)}
	// A restarted container would register again with a token that may have expired.
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	pod.Spec.Containers = slices.Concat(containers, others, spec.SidecarContainers)
	pod.Spec.Volumes = merge(merge(claimVolumes(runner), spec.Volumes, volumeName), shared, volumeName)
	pod.Spec.SecurityContext = spec.SecurityContext
	pod.Spec.ServiceAccountName = spec.ServiceAccountName
	if NeedsAccount(spec) {
		pod.Spec.ServiceAccountName = runner.Name
	}
	pod.Spec.ImagePullSecrets = spec.ImagePullSecrets
	if len(spec.ImagePullSecrets) == 0 {
		for _, name := range defaults.PullSecrets {
			pod.Spec.ImagePullSecrets = append(pod.Spec.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
		}
	}
	if hasVariable(main.Env, hooksVariable) {
		pod.Finalizers = []string{LinkedFinalizer}
	}
	return pod
}

// copiedFields are those that go to the pod as they were written.
func copiedFields(name string, spec *v1alpha1.RunnerSpec) corev1.PodSpec {
	if set := spec.FromRunnerSet; set != nil {
		fields := set.PodSpec
		fields.Hostname = name
		return fields
	}
	return corev1.PodSpec{
		InitContainers:                spec.InitContainers,
		NodeSelector:                  spec.NodeSelector,
		Affinity:                      spec.Affinity,
		Tolerations:                   spec.Tolerations,
		AutomountServiceAccountToken:  spec.AutomountServiceAccountToken,
		TerminationGracePeriodSeconds: spec.TerminationGracePeriodSeconds,
		PriorityClassName:             spec.PriorityClassName,
		RuntimeClassName:              spec.RuntimeClassName,
		HostAliases:                   spec.HostAliases,
		TopologySpreadConstraints:     spec.TopologySpreadConstraints,
		DNSPolicy:                     spec.DNSPolicy,
		DNSConfig:                     spec.DNSConfig,
		EnableServiceLinks:            spec.EnableServiceLinks,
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
	c := base(spec, ContainerName, spec.Env, spec.Resources, spec.VolumeMounts)
	if InContainerMode(spec) {
		// A user may turn this off, to allow jobs that name no container.
		c.Env = merge(c.Env, []corev1.EnvVar{literal("ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER", "true")}, envName)
	}
	c.Image = cmp.Or(spec.Image, c.Image, defaultImage)
	c.ImagePullPolicy = cmp.Or(c.ImagePullPolicy, spec.ImagePullPolicy, corev1.PullAlways)
	// The last source wins, and that must be the base.
	c.EnvFrom = slices.Concat(spec.EnvFrom, c.EnvFrom)
	if dockerWithin(spec) && seLinuxOptions(spec) == nil {
		c.SecurityContext = cmp.Or(c.SecurityContext, &corev1.SecurityContext{})
		// A user with a rootless Docker has said false.
		c.SecurityContext.Privileged = cmp.Or(c.SecurityContext.Privileged, new(true))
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
	return slices.Concat([]corev1.EnvVar{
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
	}, dockerClientEnv(spec), hooksEnv(spec))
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

func hasVariable(env []corev1.EnvVar, name string) bool {
	return slices.ContainsFunc(env, func(v corev1.EnvVar) bool { return v.Name == name })
}

func volumeName(v corev1.Volume) string { return v.Name }

func mountPath(m corev1.VolumeMount) string { return strings.TrimSuffix(m.MountPath, "/") }
