package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/crdlink/crdlink/internal/testenv"
)

func TestBadInputIsNamedAndNothingOfItsRowIsApplied(t *testing.T) {
	p := newProject(t, "one-row")
	p.write("empty.yaml")
	p.write("good.yaml", testenv.ConfigMap("good"))
	p.write("broken.yaml", testenv.ConfigMap("first"), "kind: ConfigMap\nmetadata:\n  name: a\n   labels: b")
	p.write("kindless.yaml", testenv.ConfigMap("first"), "apiVersion: v1\nmetadata: {name: a}")
	for arguments, want := range map[string]string{
		"['good.yaml', 'missing.yaml']":                                 "missing.yaml: no such file",
		"['good.yaml', 'broken.yaml']":                                  "broken.yaml:10: not valid YAML",
		"['good.yaml', 'kindless.yaml']":                                "kindless.yaml:7: the object has no kind",
		"['good.yaml', 'empty.yaml']":                                   "empty.yaml: the file is empty",
		"['good.yaml', 7]":                                              "yaml: expected paths and blobs, not int",
		"'good.yaml', ready='.status |'":                                "`ready` is not a valid jq expression",
		"'good.yaml', kinds=['Kafka/v1']":                               `kinds: "Kafka/v1" is not a kind`,
		"'good.yaml', port_forwards=[port_forward(1, link_path='/ui')]": "port_forwards: Tilt does not let an extension read the host or link_path",
		"'good.yaml', overrides={'job/a': {'wait': False}}":             `overrides: "job/a" matches nothing`,
	} {
		p.tiltfile("k8s_link('row', " + arguments + ")")
		assert.Contains(t, p.ci().Fails().LastLines(2), `k8s_link("row"): `+want)
	}
	assert.Empty(t, p.List("ConfigMap", "crdlink.dev/inventory"))
	assert.Nil(t, p.Get("ConfigMap", "good"))
	assert.Nil(t, p.Get("ConfigMap", "first"))
}

func TestAContextThatLooksLikeProductionIsRefused(t *testing.T) {
	p := newProject(t, "one-row")
	config, err := clientcmd.LoadFromFile(p.Kubeconfig)
	require.NoError(t, err)
	context := config.Contexts[config.CurrentContext].DeepCopy()
	config.Clusters["production"], context.Cluster = config.Clusters[context.Cluster], "production"
	config.Contexts["production"] = context
	require.NoError(t, clientcmd.WriteToFile(*config, p.Kubeconfig))

	p.write("config.yaml", testenv.ConfigMap("settings"))
	for _, call := range []string{"k8s_link('row', 'config.yaml')", "wait_for_crds('row', 'Widget.example.test')", "watch_crds()"} {
		p.tiltfile(call)
		assert.Contains(t, p.ci("--context", "production").Fails().Output(), "allow_k8s_contexts('production')")
	}
	assert.Nil(t, p.Get("ConfigMap", "settings"))

	p.tiltfile("allow_k8s_contexts('production')", "k8s_link('row', 'config.yaml')")
	p.ci("--context", "production").Succeeds()
	assert.NotNil(t, p.Get("ConfigMap", "settings"))
}

func TestRowsUseTiltsContextAndNamespace(t *testing.T) {
	p := newProject(t, "one-row")
	config, err := clientcmd.LoadFromFile(p.Kubeconfig)
	require.NoError(t, err)
	sandbox := config.CurrentContext
	config.Contexts["dead"], config.CurrentContext = config.Contexts[sandbox].DeepCopy(), "dead"
	config.Contexts["dead"].Cluster = "none"
	require.NoError(t, clientcmd.WriteToFile(*config, p.Kubeconfig))
	p.tiltfile("k8s_link('plain', 'operator.yaml')", "k8s_link('asking', 'config.yaml', namespace=k8s_namespace())")
	p.write("config.yaml", testenv.ConfigMap("settings"))
	other := p.In("NAMESPACE-other")

	p.ci("--context", sandbox).Succeeds()
	tilt := p.up("--context", sandbox, "--namespace", other.Namespace)
	tilt.AwaitOutput("plain │", "[simulated] pod "+other.Namespace+"/operator-")
	tilt.await("asking", green)
	tilt.Stop()

	p.down("--context", sandbox, "--namespace", other.Namespace).Succeeds()
	assert.Nil(t, other.Get("Deployment", "operator"))
	assert.Nil(t, other.Get("ConfigMap", "settings"))
	assert.NotNil(t, p.Get("Deployment", "operator"), "the same Tiltfile in another namespace is another deployment")
	assert.NotNil(t, p.Get("ConfigMap", "settings"))
}

func TestASecretsValuesAreNeverPrinted(t *testing.T) {
	p := newProject(t, "one-row")
	p.tiltfile("k8s_link('row', read_file('secret.yaml'))")
	p.write("secret.yaml", "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {token: hunter2hunter2, pin: 73625194}")
	output := p.ci("--debug").Fails().Output()
	assert.Contains(t, output, "yaml:1: a value under stringData is not a string; put it in quotes")
	assert.NotContains(t, output, "hunter2")
	assert.NotContains(t, output, "73625194")
	assert.NotContains(t, output, "7.3625194")
}

func TestUsersTextStaysText(t *testing.T) {
	p := newProject(t, "one-row")
	const odd = "-it's $(touch pwned) `touch pwned`; ü"
	p.write(odd+".yaml", testenv.WidgetCRD, testenv.Widget("w", 1))
	p.tiltfile(`k8s_link("` + odd + `", "` + odd + `.yaml", ready='.status.note == "$(touch pwned)"', failed='.status.note == "no"')`)
	tilt := p.up()
	p.Await("Widget", "w")
	p.Patch("Widget", "w", `{"status": {"note": "no"}}`, "status")
	tilt.await(odd, red)
	p.Patch("Widget", "w", `{"status": {"note": "$(touch pwned)"}}`, "status")
	tilt.await(odd, green)
	assert.NoFileExists(t, filepath.Join(p.dir, "pwned"))
}

func TestHelmAndKustomizeOutputAndOddlySavedFiles(t *testing.T) {
	p := newProject(t, "templates")
	p.write("windows.yaml", "\ufeff"+strings.ReplaceAll("---\n---\n"+testenv.ConfigMap("from-windows"), "\n", "\r\n"))
	tilt := p.ci()
	p.MakeReady("from-helm")
	tilt.Succeeds()
	assert.NotNil(t, p.Get("ConfigMap", "from-kustomize"))
	assert.NotNil(t, p.Get("ConfigMap", "from-windows"))
}

func TestTheHelperIsFoundOnPathOrBuiltOnce(t *testing.T) {
	p := newProject(t, "one-row")
	p.tiltfile("k8s_link('row', 'operator.yaml')")
	goEnv := func(name string) string { return name + "=" + strings.TrimSpace(goOutput(t, "env", name)) }
	goRoot := strings.TrimSpace(goOutput(t, "env", "GOROOT"))
	base := strings.Join([]string{filepath.Dir(testenv.Tool(t, "tilt")), goRoot + "/bin", "/usr/bin", "/bin"}, ":")
	p.env = append(p.env, "CRDLINK_BIN=", goEnv("GOCACHE"), goEnv("GOMODCACHE"), "GOPROXY=off", "GOTOOLCHAIN=local", "GOTELEMETRY=off")

	p.env = append(p.env, "PATH="+filepath.Dir(testenv.Binary(t, "crdlink"))+":"+base)
	assert.True(t, p.ci().Succeeds().Printed("Running cmd: "+testenv.Binary(t, "crdlink")))

	p.write("old/crdlink", "#!/bin/sh\necho crdlink version 0.0.1\n")
	require.NoError(t, os.Chmod(filepath.Join(p.dir, "old/crdlink"), 0o755))
	p.env = append(p.env, "PATH="+filepath.Join(p.dir, "old")+":"+base)
	assert.True(t, p.ci().Succeeds().Printed("Building crdlink, once"))
	assert.False(t, p.ci().Succeeds().Printed("Building crdlink, once"))
}

func goOutput(t *testing.T, args ...string) string {
	output, err := exec.Command("go", args...).Output()
	require.NoError(t, err)
	return string(output)
}
