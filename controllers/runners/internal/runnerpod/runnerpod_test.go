package runnerpod

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
)

var defaults = Defaults{RunnerImage: "default-runner", DockerImage: "default-docker", GitHubURL: "https://github.test/"}

func parse[T any](t *testing.T, text string) (parsed T) {
	t.Helper()
	require.NoError(t, yaml.UnmarshalStrict([]byte(text), &parsed))
	return parsed
}

func build(t *testing.T, spec string) *corev1.Pod {
	t.Helper()
	runner := parse[v1alpha1.Runner](t, "{metadata: {name: one}, spec: {"+spec+"}}")
	before := runner.DeepCopy()
	pod := Build(&runner, "token", defaults)
	require.Equal(t, before, &runner, "the runner was changed")
	return pod
}

func env(t *testing.T, c corev1.Container) map[string]string {
	values := map[string]string{}
	for _, v := range c.Env {
		require.NotContains(t, values, v.Name)
		values[v.Name] = v.Value
	}
	return values
}

func TestDefaultPod(t *testing.T) {
	const mounts = `[{name: runner, mountPath: /runner}, {name: work, mountPath: /runner/_work}, {name: var-run, mountPath: /run}]`
	want := parse[corev1.PodSpec](t, `
restartPolicy: Never
containers:
- name: runner
  image: default-runner
  imagePullPolicy: Always
  volumeMounts: `+mounts+`
  env: [{name: RUNNER_NAME, value: one}, {name: RUNNER_TOKEN, value: token}, {name: RUNNER_REPO, value: acme/app}, {name: RUNNER_ORG},
    {name: RUNNER_ENTERPRISE}, {name: RUNNER_LABELS, value: "a,b"}, {name: RUNNER_GROUP}, {name: RUNNER_WORKDIR, value: /runner/_work},
    {name: RUNNER_EPHEMERAL, value: "true"}, {name: GITHUB_URL, value: "https://github.test/"}, {name: DOCKER_ENABLED, value: "true"},
    {name: DOCKERD_IN_RUNNER, value: "false"}, {name: DOCKER_HOST, value: "unix:///run/docker.sock"}]
- name: docker
  image: default-docker
  args: [dockerd, "--host=unix:///run/docker.sock", --group=$(DOCKER_GROUP_GID)]
  env: [{name: DOCKER_GROUP_GID, value: "1001"}]
  securityContext: {privileged: true}
  lifecycle: {preStop: {exec: {command: [/bin/sh, -c, `+strconv.Quote(awaitRunner)+`]}}}
  volumeMounts: `+mounts+`
volumes: [{name: runner, emptyDir: {}}, {name: work, emptyDir: {}}, {name: var-run, emptyDir: {medium: Memory, sizeLimit: 1M}}]`)
	assert.Equal(t, want, build(t, "repository: acme/app, labels: [a, b], group: ignored").Spec)
}

func TestBaseContainersKeepTheInjectedVariables(t *testing.T) {
	pod := build(t, `organization: acme, group: big, image: "top:22.04", imagePullPolicy: Never, resources: {limits: {cpu: 1}},
		env: [{name: A, value: top}, {name: B, value: top}], dockerEnv: [{name: C, value: top}], dockerMTU: 1400, dockerRegistryMirror: mirror,
		containers: [{name: other}, {name: docker, image: own, args: [--debug]}, {name: runner, image: base, env: [{name: A, value: base}, {name: RUNNER_NAME, value: wrong}]}],
		sidecarContainers: [{name: sidecar}], ephemeralContainers: [{name: debug}]`)
	require.Len(t, pod.Spec.Containers, 4)
	runner, docker := pod.Spec.Containers[0], pod.Spec.Containers[1]
	assert.Equal(t, []any{"top:22.04", corev1.PullNever, "1"}, []any{runner.Image, runner.ImagePullPolicy, runner.Resources.Limits.Cpu().String()})
	assert.Subset(t, env(t, runner), map[string]string{"A": "base", "B": "top", "RUNNER_NAME": "one", "RUNNER_TOKEN": "token", "RUNNER_ORG": "acme", "RUNNER_GROUP": "big"})
	assert.Equal(t, map[string]string{"C": "top", "DOCKER_GROUP_GID": "121"}, env(t, docker))
	assert.Equal(t, []any{"own", []string{"--debug", "--mtu=1400", "--registry-mirror=mirror"}}, []any{docker.Image, docker.Args[3:]})
	assert.Equal(t, []string{"other", "sidecar"}, []string{pod.Spec.Containers[2].Name, pod.Spec.Containers[3].Name})
	assert.Empty(t, pod.Spec.EphemeralContainers)
}

func TestWithoutTheSidecar(t *testing.T) {
	off := build(t, "dockerEnabled: false, volumeSizeLimit: 0, ephemeral: false").Spec
	require.Len(t, off.Containers, 1)
	assert.Empty(t, off.Volumes)
	assert.Nil(t, off.Containers[0].SecurityContext)
	assert.Subset(t, env(t, off.Containers[0]), map[string]string{"DOCKER_ENABLED": "false", "RUNNER_EPHEMERAL": "false"})

	within := build(t, "dockerdWithinRunnerContainer: true, dockerMTU: 1400, dockerRegistryMirror: mirror").Spec
	require.Len(t, within.Containers, 1)
	assert.Len(t, within.Volumes, 1)
	assert.True(t, *within.Containers[0].SecurityContext.Privileged)
	variables := env(t, within.Containers[0])
	assert.Subset(t, variables, map[string]string{"DOCKER_ENABLED": "true", "DOCKERD_IN_RUNNER": "true", "MTU": "1400", "DOCKER_REGISTRY_MIRROR": "mirror"})
	assert.NotContains(t, variables, "DOCKER_HOST")
}

func TestPrivilege(t *testing.T) {
	const (
		seLinux = "securityContext: {seLinuxOptions: {level: s0}}, "
		within  = "dockerdWithinRunnerContainer: true, "
	)
	own := func(name, context string) string {
		return "containers: [{name: " + name + ", securityContext: " + context + "}]"
	}
	for spec, want := range map[string]string{
		"":                                      "[null, {privileged: true}]",
		"securityContext: {runAsUser: 1}":       "[null, {privileged: true}]",
		seLinux:                                 "[null, {privileged: false, seLinuxOptions: {level: s0}}]",
		"securityContext: {seLinuxOptions: {}}": "[null, {privileged: false, seLinuxOptions: {}}]",
		own("docker", "{}"):                     "[null, {}]",
		seLinux + own("docker", "{runAsUser: 1}"):     "[null, {runAsUser: 1}]",
		own("runner", "{seLinuxOptions: {}}"):         "[{seLinuxOptions: {}}, {privileged: true}]",
		within + own("runner", "{runAsUser: 1}"):      "[{runAsUser: 1, privileged: true}]",
		within + own("runner", "{privileged: false}"): "[{privileged: false}]",
		within + seLinux:       "[null]",
		within + containerMode: "[null]",
	} {
		var got []*corev1.SecurityContext
		for _, c := range build(t, spec).Spec.Containers {
			got = append(got, c.SecurityContext)
		}
		assert.Equal(t, parse[[]*corev1.SecurityContext](t, want), got, spec)
	}
}

// The hook runs here with a sleep that only counts, and with folders that stand in for /runner and /proc.
func TestTheSidecarWaitsAsLongAsItsOwnVariableSays(t *testing.T) {
	for _, c := range []struct {
		timeout, files string
		seconds        int
	}{
		{"40", "runner/.runner proc/7/comm", 40}, {"", "runner/.runner proc/7/comm", 15}, {"1m", "runner/.runner", 15}, {"08", "", 8},
		{"0", "runner/.runner", 0}, {"40", "proc/7/comm", 0},
	} {
		root := t.TempDir()
		for _, file := range strings.Fields(c.files) {
			require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(root, file)), 0o700))
			require.NoError(t, os.WriteFile(filepath.Join(root, file), []byte("dockerd\n"), 0o600))
		}
		hook := exec.Command("/bin/sh", "-c", "sleep() { printf .; }; "+strings.NewReplacer(" /runner", " runner", " /proc", " proc").Replace(awaitRunner))
		hook.Dir = root
		hook.Env = append(os.Environ(), "RUNNER_GRACEFUL_STOP_TIMEOUT="+c.timeout)
		output, err := hook.CombinedOutput()
		require.NoError(t, err)
		assert.Equal(t, strings.Repeat(".", c.seconds), string(output), "%+v", c)
	}
}

const containerMode = "containerMode: kubernetes, workVolumeClaimTemplate: {storageClassName: '', accessModes: [ReadWriteMany]}"

func TestContainerMode(t *testing.T) {
	pod := build(t, containerMode+", dockerEnabled: true, workDir: /jobs, containers: [{name: first}, {name: docker}, {name: runner}]")
	assert.Equal(t, []string{"runner", "first"}, []string{pod.Spec.Containers[0].Name, pod.Spec.Containers[1].Name})
	assert.Len(t, pod.Spec.Containers, 2)
	assert.Equal(t, parse[[]corev1.Volume](t, `[{name: runner, emptyDir: {}},
		{name: work, ephemeral: {volumeClaimTemplate: {spec: {storageClassName: '', accessModes: [ReadWriteMany]}}}}]`), pod.Spec.Volumes)
	assert.Contains(t, pod.Spec.Containers[0].VolumeMounts, corev1.VolumeMount{Name: "work", MountPath: "/jobs"})
	variables := env(t, pod.Spec.Containers[0])
	assert.Subset(t, variables, map[string]string{
		"DOCKER_ENABLED": "false", "DOCKERD_IN_RUNNER": "false", "ACTIONS_RUNNER_CONTAINER_HOOKS": "/runner/k8s/index.js",
		"ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER": "true", "ACTIONS_RUNNER_REQUIRE_SAME_NODE": "false",
	})
	assert.NotContains(t, variables, "DOCKER_HOST")
	assert.Subset(t, pod.Spec.Containers[0].Env, parse[[]corev1.EnvVar](t, `[{name: ACTIONS_RUNNER_POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}},
		{name: ACTIONS_RUNNER_JOB_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}]`))
	assert.Equal(t, []any{"one", []string{LinkedFinalizer}}, []any{pod.Spec.ServiceAccountName, pod.Finalizers})

	once := build(t, strings.Replace(containerMode, "Many", "Many, ReadWriteOnce", 1)+", serviceAccountName: own")
	assert.Equal(t, []string{"true", "own"}, []string{env(t, once.Spec.Containers[0])["ACTIONS_RUNNER_REQUIRE_SAME_NODE"], once.Spec.ServiceAccountName})
	assert.Equal(t, []string{LinkedFinalizer}, build(t, "env: [{name: ACTIONS_RUNNER_CONTAINER_HOOKS, value: own.js}]").Finalizers)
	assert.Empty(t, build(t, "").Finalizers)
}

func TestFlagsFillWhatTheSpecLeavesOut(t *testing.T) {
	flags := Defaults{PullSecrets: []string{"flag"}, RegistryMirror: "flag", DockerGID: "7"}
	for spec, want := range map[string]string{
		"": "[{flag}] [--registry-mirror=flag] 7",
		"imagePullSecrets: [{name: own}], dockerRegistryMirror: own, image: 'a:20.04'":      "[{own}] [--registry-mirror=own] 1001",
		"dockerRegistryMirror: '', image: 'a:24.04'":                                        "[{flag}] [] 121",
		"dockerEnv: [{name: DOCKER_GROUP_GID, value: '9'}], image: 'a:24.04', dockerMTU: 1": "[{flag}] [--mtu=1 --registry-mirror=flag] 9",
	} {
		pod := Build(new(parse[v1alpha1.Runner](t, "{spec: {"+spec+"}}")), "token", flags).Spec
		assert.Equal(t, want, fmt.Sprintf("%v %v %s", pod.ImagePullSecrets, pod.Containers[1].Args[3:], env(t, pod.Containers[1])["DOCKER_GROUP_GID"]))
	}
}

func TestWarnings(t *testing.T) {
	const timeout = "[{name: RUNNER_GRACEFUL_STOP_TIMEOUT, value: '90'}]"
	for spec, want := range map[string]string{
		containerMode + ", dockerEnabled: true":                 "[containerMode runs without Docker",
		containerMode + ", automountServiceAccountToken: false": "[containerMode cannot create",
		"workVolumeClaimTemplate: {}":                           "[workVolumeClaimTemplate does nothing",
		"env: " + timeout:                                       "[RUNNER_GRACEFUL_STOP_TIMEOUT is set for the runner alone",
		"env: " + timeout + ", dockerEnv: " + timeout:           "[]",
		"env: " + timeout + ", " + containerMode:                "[]",
	} {
		assert.Contains(t, fmt.Sprint(Warnings(new(parse[v1alpha1.RunnerSpec](t, "{"+spec+"}")))), want)
	}
}

func TestUsersVolumesAndMountsReplaceOurs(t *testing.T) {
	pod := build(t, `workDir: /jobs, volumeSizeLimit: 1Gi, volumeStorageMedium: Memory, dockerVarRunVolumeSizeLimit: 5M,
		volumes: [{name: work, hostPath: {path: /mnt}}], volumeMounts: [{name: work, mountPath: /jobs/, subPath: a}]`)
	assert.Equal(t, parse[[]corev1.Volume](t, `[{name: work, hostPath: {path: /mnt}}, {name: runner, emptyDir: {medium: Memory, sizeLimit: 1Gi}},
		{name: var-run, emptyDir: {medium: Memory, sizeLimit: 5M}}]`), pod.Spec.Volumes)
	assert.Len(t, pod.Spec.Containers[0].VolumeMounts, 3)
	assert.Contains(t, pod.Spec.Containers[1].VolumeMounts, corev1.VolumeMount{Name: "work", MountPath: "/jobs"})
}

func TestPodFieldsAreCopied(t *testing.T) {
	const fields = `initContainers: [{name: init}], nodeSelector: {a: b}, affinity: {nodeAffinity: {}}, tolerations: [{key: a}], serviceAccountName: a,
		automountServiceAccountToken: false, securityContext: {runAsUser: 1}, imagePullSecrets: [{name: a}], terminationGracePeriodSeconds: 5,
		priorityClassName: a, runtimeClassName: a, hostAliases: [{ip: a}], topologySpreadConstraints: [{maxSkew: 1}], dnsPolicy: None,
		dnsConfig: {searches: [a]}, enableServiceLinks: false`
	got := build(t, fields).Spec
	got.Containers, got.Volumes = nil, nil
	assert.Equal(t, parse[corev1.PodSpec](t, "{restartPolicy: Never, "+fields+"}"), got)
}

func TestLabelsStayText(t *testing.T) {
	assert.Equal(t, "$$(RUNNER_TOKEN)", env(t, build(t, "labels: [$(RUNNER_TOKEN)]").Spec.Containers[0])["RUNNER_LABELS"])
}

func TestPodTellsWhereItRegistersAndItsHashIgnoresTheToken(t *testing.T) {
	runner := parse[v1alpha1.Runner](t, `{metadata: {name: one, labels: {team: a}, annotations: {actions-runner/id: "7"}},
		spec: {enterprise: corp, labels: [a], githubAPICredentialsFrom: {secretRef: {name: own}}}}`)
	pod := Build(&runner, "one", defaults)
	assert.Equal(t, v1alpha1.Registration{Scope: runner.Spec.Scope, Labels: []string{"a"}, CredentialsFrom: runner.Spec.GitHubAPICredentialsFrom, PodCreated: true}, Registration(pod))
	assert.Subset(t, pod.Labels, map[string]string{"team": "a", "actions-runner": ""})
	assert.Equal(t, pod.Labels, Build(&runner, "another", Defaults{}).Labels)
}

func TestHash(t *testing.T) {
	hash := func(text string) string { return Hash(parse[v1alpha1.RunnerTemplate](t, text)) }
	const spec = "spec: {repository: acme/app, containers: [{name: runner}], resources: {limits: {cpu: 1}}}"
	plain := hash("{" + spec + "}")
	assert.Equal(t, "326a8437cf", plain, "labels in existing clusters hold this value")
	assert.Equal(t, plain, hash("{metadata: {annotations: {}, labels: {runner-deployment-name: a, runner-template-hash: b}}, "+spec+"}"))
	for _, other := range []string{"{metadata: {labels: {a: b}}, " + spec + "}", "{metadata: {annotations: {a: b}}, " + spec + "}", "{spec: {repository: acme/app}}"} {
		assert.NotEqual(t, plain, hash(other), other)
	}
}

func TestInspect(t *testing.T) {
	runner := func(state string) string {
		return "containerStatuses: [{name: docker, state: {running: {}}}, {name: runner, state: {" + state + "}}]"
	}
	for _, c := range []struct {
		status  string
		stage   Stage
		message string
	}{
		{"phase: Pending", Starting, ""},
		{runner("waiting: {reason: ContainerCreating}"), Starting, ""},
		{runner("waiting: {reason: ErrImagePull, message: no such tag}"), Blocked, "container runner cannot start: ErrImagePull: no such tag"},
		{"initContainerStatuses: [{name: init, state: {waiting: {reason: InvalidImageName}}}]", Blocked, "container init cannot start: InvalidImageName"},
		{"containerStatuses: [{name: docker, state: {waiting: {reason: ErrImagePull}}}, {name: runner, state: {running: {}}}]", Running, "container docker cannot start: ErrImagePull"},
		{"phase: Running, " + runner("terminated: {exitCode: 0}"), Succeeded, ""},
		{"phase: Running, " + runner("terminated: {exitCode: 137, reason: OOMKilled, message: token}"), Failed, "container runner exited with code 137 (OOMKilled)"},
		{"phase: Succeeded", Succeeded, ""},
		{"phase: Failed, message: evicted, " + runner("running: {}"), Failed, "evicted"},
	} {
		progress := Inspect(new(parse[corev1.Pod](t, "{spec: {nodeName: a}, status: {"+c.status+"}}")))
		assert.Equal(t, []any{c.stage, c.message}, []any{progress.Stage, progress.Message}, c.status)
	}
	assert.Equal(t, Unscheduled, Inspect(&corev1.Pod{}).Stage)
	assert.Equal(t, Absent, Inspect(nil).Stage)
}
