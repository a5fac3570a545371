package runnerpod

import (
	"cmp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
)

const (
	dockerName   = "docker"
	dockerSocket = "unix:///run/docker.sock"
	// stopTimeoutVariable is read by each container for itself.
	stopTimeoutVariable = "RUNNER_GRACEFUL_STOP_TIMEOUT"
)

// awaitRunner keeps Docker up while the runner stops, whose last act is to remove the file. It then waits for
// dockerd to exist, since the script that starts it may miss a signal.
const awaitRunner = `left=$` + stopTimeoutVariable + `; case $left in ""|*[!0-9]*) left=15;; esac
while [ "$left" -gt 0 ] && { [ -f ` + runnerHome + `/.runner ] || ! grep -qsx dockerd /proc/[0-9]*/comm; }; do sleep 1; left=$(expr "$left" - 1); done; true`

// HasSidecar reports whether Docker runs in a container of its own.
func HasSidecar(spec *v1alpha1.RunnerSpec) bool {
	return ptr.Deref(spec.DockerEnabled, true) && !dockerWithin(spec) && !InContainerMode(spec)
}

func dockerWithin(spec *v1alpha1.RunnerSpec) bool {
	return ptr.Deref(spec.DockerdWithinRunnerContainer, false) && !InContainerMode(spec)
}

func dockerContainer(spec *v1alpha1.RunnerSpec, defaults Defaults, runnerImage string) corev1.Container {
	c := base(spec, dockerName, spec.DockerEnv, spec.DockerdContainerResources, spec.DockerVolumeMounts)
	c.Image = cmp.Or(c.Image, defaults.DockerImage)
	c.Env = merge(c.Env, []corev1.EnvVar{literal("DOCKER_GROUP_GID", dockerGroup(runnerImage, defaults.DockerGID))}, envName)
	c.Args = append([]string{"dockerd", "--host=" + dockerSocket, "--group=$(DOCKER_GROUP_GID)"}, c.Args...)
	if spec.DockerMTU != nil {
		c.Args = append(c.Args, "--mtu="+strconv.FormatInt(*spec.DockerMTU, 10))
	}
	if mirror := ptr.Deref(spec.DockerRegistryMirror, ""); mirror != "" {
		c.Args = append(c.Args, "--registry-mirror="+mirror)
	}
	c.Lifecycle = cmp.Or(c.Lifecycle, &corev1.Lifecycle{})
	c.Lifecycle.PreStop = cmp.Or(c.Lifecycle.PreStop, &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: []string{"/bin/sh", "-c", awaitRunner}}})
	// SELinux does not confine a privileged container.
	options := seLinuxOptions(spec)
	c.SecurityContext = cmp.Or(c.SecurityContext, &corev1.SecurityContext{Privileged: new(options == nil), SELinuxOptions: options.DeepCopy()})
	return c
}

// dockerGroup is the group that actions-runner-controller's image of that name has its user in.
func dockerGroup(runnerImage, fallback string) string {
	switch {
	case strings.Contains(runnerImage, "22.04"), strings.Contains(runnerImage, "24.04"):
		return "121"
	case strings.Contains(runnerImage, "20.04"), fallback == "":
		return "1001"
	}
	return fallback
}

func seLinuxOptions(spec *v1alpha1.RunnerSpec) *corev1.SELinuxOptions {
	return cmp.Or(spec.SecurityContext, &corev1.PodSecurityContext{}).SELinuxOptions
}

// dockerClientEnv tells the runner container where Docker is.
func dockerClientEnv(spec *v1alpha1.RunnerSpec) []corev1.EnvVar {
	env := []corev1.EnvVar{
		literal("DOCKER_ENABLED", strconv.FormatBool(HasSidecar(spec) || dockerWithin(spec))),
		literal("DOCKERD_IN_RUNNER", strconv.FormatBool(dockerWithin(spec))),
	}
	if HasSidecar(spec) {
		env = append(env, literal("DOCKER_HOST", dockerSocket))
	}
	if spec.DockerMTU != nil && dockerWithin(spec) {
		env = append(env, literal("MTU", strconv.FormatInt(*spec.DockerMTU, 10)))
	}
	if mirror := ptr.Deref(spec.DockerRegistryMirror, ""); mirror != "" && dockerWithin(spec) {
		env = append(env, literal("DOCKER_REGISTRY_MIRROR", mirror))
	}
	return env
}
