package container

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/crdlink/crdlink/internal/kube/yaml"
)

func TestTheCommandsOwnFlagsReplaceTheContainers(t *testing.T) {
	for _, c := range []struct{ command, args, want string }{
		{"m --a=1", "--a=2 --b", "--b"},
		{"m -a 1", "--a 2 --b 3", "--b 3"},
		{"m --a", "--a --b", "--b"},
		{"m --offset=1", "--offset -1 serve", "serve"},
		{"m --a=1", "--a=2 serve --a=3", "serve"},
		{"m --a=1", "--ab=2 -- --a=3", "--ab=2 -- --a=3"},
		{"dlv exec --log --listen=:2345 m -- --a", "--log --listen=:80 --a", "--log --listen=:80"},
		{"m --verbose", "--verbose serve", "serve"},
		{"m", "serve -", "serve -"},
	} {
		kept, dropped := WithoutFlags(strings.Fields(c.args), strings.Fields(c.command))
		assert.Equal(t, c.want, strings.Join(kept, " "), c)
		assert.ElementsMatch(t, strings.Fields(c.args), append(kept, dropped...))
	}
}

func TestLeaderElectionIsTurnedOff(t *testing.T) {
	for args, want := range map[string]string{
		"--leader-elect --a":             "--leader-elect=false --a",
		"-enable-leader-election=true":   "-enable-leader-election=false",
		"--leader-elect=false":           "--leader-elect=false",
		"--leader-election-namespace=ns": "--leader-election-namespace=ns",
	} {
		got, changed := WithoutLeaderElection(strings.Fields(args))
		assert.Equal(t, want, strings.Join(got, " "))
		assert.Equal(t, args != want, changed != "", args)
	}
}

func TestPathsAndPortsAreRewritten(t *testing.T) {
	r := Rewriter{Root: "/R", MountPaths: []string{"/tmp", "/etc/certs/tls.crt", "/config.yaml"}, Ports: map[int32]int32{8081: 18081}}
	for args, want := range map[string]string{
		"--config=/config.yaml":           "--config=/R/config.yaml",
		"--config /config.yaml":           "--config /R/config.yaml",
		"--dir=/etc/certs/":               "--dir=/R/etc/certs/",
		"--list=/tmp/a,/tmp/b:/usr":       "--list=/R/tmp/a,/R/tmp/b:/usr",
		"--pair=key=/tmp/a":               "--pair=key=/R/tmp/a",
		"--url=file:///tmp/a":             "--url=file:///R/tmp/a",
		"--url=https://tmp/a":             "--url=https://tmp/a",
		"--url=https://example.com/tmp":   "--url=https://example.com/tmp",
		"--a=/tmpfile /etc/hosts / tmp/a": "--a=/tmpfile /etc/hosts / tmp/a",
		"--a=/tmp/../usr":                 "--a=/tmp/../usr",
		"--probe-address=:8081":           "--probe-address=:18081",
		"--port 8081 --qps 8081":          "--port 18081 --qps 8081",
		"--peer-address=db:8081":          "--peer-address=db:8081",
	} {
		assert.Equal(t, want, strings.Join(r.Args(strings.Fields(args)), " "))
	}
}

// standIn holds Secrets and ConfigMaps alike.
type standIn map[string]map[string][]byte

func (s standIn) Secret(_ context.Context, name string) (map[string][]byte, error) {
	return s[name], nil
}

func (s standIn) ConfigMap(_ context.Context, name string) (map[string][]byte, error) {
	return s[name], nil
}

func (standIn) Token(_ context.Context, request corev1.ServiceAccountTokenProjection) (string, error) {
	return "for " + request.Audience, nil
}

var sources = standIn{"one": {"A": []byte("1"), "B": []byte("$(A)")}}

func podWith(t *testing.T, spec string) *corev1.Pod {
	pod := &corev1.Pod{}
	require.NoError(t, yaml.Unmarshal([]byte("{metadata: {name: p, namespace: ns, labels: {a: b, c: d}}, spec: "+spec+"}"), pod))
	return pod
}

func TestTheEnvironmentIsTheKubelets(t *testing.T) {
	pod := podWith(t, `{containers: [{name: c, resources: {limits: {cpu: 1500m, memory: 1Gi}},
		envFrom: [{prefix: X_, configMapRef: {name: one}}, {secretRef: {name: absent, optional: true}}],
		env: [{name: X_A, value: "2"}, {name: SUM, value: "$(X_A) $$(X_A) $(LATER)"}, {name: LATER, valueFrom: {secretKeyRef: {name: one, key: B}}},
		{name: NONE, valueFrom: {configMapKeyRef: {name: one, key: absent, optional: true}}},
		{name: NS, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}, {name: LABEL, valueFrom: {fieldRef: {fieldPath: "metadata.labels['a']"}}},
		{name: IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}, {name: CPU, valueFrom: {resourceFieldRef: {resource: limits.cpu}}},
		{name: MIB, valueFrom: {resourceFieldRef: {resource: requests.memory, divisor: 1Mi}}}]}]}`)
	env, err := ResolveEnvironment(t.Context(), pod, &pod.Spec.Containers[0], sources)
	require.NoError(t, err)
	assert.Equal(t, Environment{
		"X_A": {Value: "2"}, "X_B": {Value: "$(A)"}, "SUM": {Value: "2 $(X_A) $(LATER)"}, "LATER": {"$(A)", true},
		"NS": {Value: "ns"}, "LABEL": {Value: "b"}, "IP": {Value: "127.0.0.1"}, "CPU": {Value: "2"}, "MIB": {Value: "1024"},
	}, env)

	pod = podWith(t, `{containers: [{env: [{name: V, valueFrom: {secretKeyRef: {name: one, key: C}}}]}]}`)
	_, err = ResolveEnvironment(t.Context(), pod, &pod.Spec.Containers[0], sources)
	assert.EqualError(t, err, "waiting for key C of Secret one, which variable V needs")
}

func TestAProjectedVolumeHasAllItsSources(t *testing.T) {
	pod := podWith(t, `{volumes: [{name: v, projected: {defaultMode: 32, sources: [{secret: {name: one, items: [{key: A, path: deep/a, mode: 493}]}},
		{configMap: {name: absent, optional: true}}, {serviceAccountToken: {path: token, audience: vault}},
		{downwardAPI: {items: [{path: labels, fieldRef: {fieldPath: metadata.labels}}]}}]}}]}`)
	files, err := ResolveFiles(t.Context(), pod, &corev1.Container{}, pod.Spec.Volumes[0], sources)
	require.NoError(t, err)
	assert.Equal(t, Files{"deep/a": {"1", 0o755}, "token": {"for vault", 0o440}, "labels": {"a=\"b\"\nc=\"d\"", 0o440}}, files)
}

func TestMountsNestAndFollowTheirVolumes(t *testing.T) {
	dir := t.TempDir()
	volume, root := Volume{Path: filepath.Join(dir, "certs")}, filepath.Join(dir, "root")
	require.NoError(t, volume.Write(Files{"key": {"old", 0o400}, "gone/file": {"", 0o400}}))
	mounts := []Mount{{Path: "/tmp/a/certs", Volume: volume.Path}, {Path: "/tmp", Volume: filepath.Join(dir, "empty")}, {Path: "/key", Volume: volume.Path, SubPath: "key"}}
	require.NoError(t, LayOut(root, mounts))
	require.NoError(t, os.WriteFile(root+"/tmp/kept", nil, 0o600))
	require.NoError(t, LayOut(root, mounts))

	require.NoError(t, volume.Write(Files{"key": {"new", 0o400}}))
	for _, path := range []string{"/tmp/a/certs/key", "/key"} {
		text, err := os.ReadFile(root + path)
		require.NoError(t, err)
		assert.Equal(t, "new", string(text))
	}
	assert.FileExists(t, root+"/tmp/kept")
	entries, err := os.ReadDir(volume.Path)
	require.NoError(t, err)
	assert.Len(t, entries, 3, "the key, the link to the data, and one version")

	assert.ErrorContains(t, volume.Write(Files{"../out": {}}), "leads out")
	assert.ErrorContains(t, LayOut(root, []Mount{{Path: "/a", Volume: volume.Path, SubPath: "../.."}}), "leads out")
}
