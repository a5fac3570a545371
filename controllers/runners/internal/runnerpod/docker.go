package runnerpod

import (
	"cmp"
	"path"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
)

const (
	dockerName   = "docker"
	dockerSocket = "unix:///run/docker.sock"
	// awaitRunner keeps Docker up while the runner stops. The runner's last act is to remove this file.
	awaitRunner = `n=0; while [ -f ` + runnerHome + `/.runner ] && [ $n -lt 15 ]; do sleep 1; n=$((n+1)); done`
)

// HasSidecar reports whether Docker runs in a container of its own.
func HasSidecar(spec *v1alpha1.RunnerSpec) bool {
	return ptr.Deref(spec.DockerEnabled, true) && !dockerWithin(spec)
}

func dockerWithin(spec *v1alpha1.RunnerSpec) bool {
	return ptr.Deref(spec.DockerdWithinRunnerContainer, false)
}

func dockerContainer(spec *v1alpha1.RunnerSpec, defaultImage, runnerImage string) corev1.Container {
	c := base(spec, dockerName, spec.DockerEnv, spec.DockerdContainerResources, spec.DockerVolumeMounts)
	c.Image = cmp.Or(c.Image, defaultImage)
	group := "1001"
	if strings.Contains(runnerImage, "22.04") || strings.Contains(runnerImage, "24.04") {
		group = "121"
	}
	c.Env = merge(c.Env, []corev1.EnvVar{literal("DOCKER_GROUP_GID", group)}, envName)
	c.Args = append([]string{"dockerd", "--host=" + dockerSocket, "--group=$(DOCKER_GROUP_GID)"}, c.Args...)
	if spec.DockerMTU != nil {
		c.Args = append(c.Args, "--mtu="+strconv.FormatInt(*spec.DockerMTU, 10))
	}
	if mirror := ptr.Deref(spec.DockerRegistryMirror, ""); mirror != "" {
		c.Args = append(c.Args, "--registry-mirror="+mirror)
	}
	c.Lifecycle = cmp.Or(c.Lifecycle, &corev1.Lifecycle{})
	c.Lifecycle.PreStop = cmp.Or(c.Lifecycle.PreStop, &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: []string{"/bin/sh", "-c", awaitRunner}}})
	privilege(&c)
	return c
}

// privilege yields to a user who has said otherwise, as one with a rootless Docker does.
func privilege(c *corev1.Container) {
	c.SecurityContext = cmp.Or(c.SecurityContext, &corev1.SecurityContext{})
	c.SecurityContext.Privileged = cmp.Or(c.SecurityContext.Privileged, new(true))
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

// sharedVolumes returns the volumes that the runner and Docker have in common, and where both mount them.
func sharedVolumes(spec *v1alpha1.RunnerSpec) (volumes []corev1.Volume, mounts []corev1.VolumeMount) {
	add := func(name, at string, medium corev1.StorageMedium, limit *resource.Quantity) {
		volumes = append(volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: medium, SizeLimit: limit}}})
		mounts = append(mounts, corev1.VolumeMount{Name: name, MountPath: at})
	}
	if spec.VolumeSizeLimit == nil || !spec.VolumeSizeLimit.IsZero() {
		add("runner", runnerHome, corev1.StorageMedium(ptr.Deref(spec.VolumeStorageMedium, "")), spec.VolumeSizeLimit)
	}
	if HasSidecar(spec) {
		work := cmp.Or(spec.WorkDir, defaultWorkDir)
		if !path.IsAbs(work) {
			work = path.Join(runnerHome, work)
		}
		add("work", work, corev1.StorageMediumDefault, nil)
		add("var-run", "/run", corev1.StorageMediumMemory, cmp.Or(spec.DockerVarRunVolumeSizeLimit, new(resource.MustParse("1M"))))
	}
	return volumes, mounts
}
