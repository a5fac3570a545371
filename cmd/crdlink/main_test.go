package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/testenv"
)

var shared testenv.PackageSandbox

func TestMain(m *testing.M) { os.Exit(shared.Run(m)) }

type shell struct {
	*testenv.World
	dir string
}

func newShell(t *testing.T) shell {
	t.Parallel()
	return shell{testenv.NewWorld(t, shared.Cluster(t)), t.TempDir()}
}

func (s shell) command(stdin string, args ...string) *exec.Cmd {
	cmd := exec.Command(testenv.Binary(s.T, "crdlink"), args...)
	cmd.Dir = s.dir
	cmd.Env = []string{"KUBECONFIG=" + s.Kubeconfig, "HOME=" + s.dir}
	cmd.Stdin = strings.NewReader(s.Expand(stdin))
	return cmd
}

// run starts crdlink with YAML on standard input.
func (s shell) run(args string, yaml ...string) *testenv.Process {
	return testenv.Start(s.T, s.command(strings.Join(yaml, "\n---\n"), strings.Fields(s.Expand(args))...))
}

func TestApplyWaitStatusAndDelete(t *testing.T) {
	s := newShell(t)
	all := []string{testenv.Widget("w", 1), testenv.WidgetCRD}
	s.run("apply -f - --wait=false", all...).Succeeds()
	assert.Equal(t, 3, s.run("status widgets.example.test/w").Wait())
	assert.Equal(t, 3, s.run("wait widgets.example.test/w --timeout 300ms").Wait())

	waiting, applying := s.run("wait -f -", all...), s.run("apply -f -", all...)
	waiting.AwaitOutput("Widget", "waiting")
	s.MakeReady("w")
	assert.NotContains(t, waiting.Succeeds().Output(), "\x1b")
	assert.Contains(t, applying.Succeeds().LastLines(1), "Ready: 2 objects")
	s.run("status -f -", all...).Succeeds()

	s.Report("Widget", "w", "Stalled=True", "the disk is full")
	for _, args := range []string{"status widgets.example.test/w", "wait widgets.example.test/w"} {
		failed := s.run(args)
		assert.Equal(t, 1, failed.Wait())
		assert.Contains(t, failed.Output(), "the disk is full")
	}

	s.Hold("Widget", "w")
	assert.Equal(t, 3, s.run("delete -f - --timeout 300ms", all...).Wait())
	deleting := s.run("delete -f -", all...)
	s.Finalize("Widget", "w", func() {})
	deleting.Succeeds()
	assert.Nil(t, s.Get("CRD", testenv.WidgetCRDName))
	assert.Contains(t, s.run("delete -f -", all...).Succeeds().Output(), "nothing to delete")
}

func TestANameKeepsAnInventory(t *testing.T) {
	s := newShell(t)
	other := s.In("NAMESPACE-other")
	require.NoError(t, os.MkdirAll(filepath.Join(s.dir, "k8s", "deep"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(s.dir, "k8s", "deep", "a.yaml"), []byte(testenv.ConfigMap("a")), 0o600))
	s.run("apply -n NAMESPACE-other --name app -f - -R -f k8s", testenv.ConfigMap("b")).Succeeds()

	assert.Equal(t, 2, s.run("apply -n NAMESPACE-other --name app -f -").Wait(), "an empty pipe must not prune")
	require.NotNil(t, other.Get("ConfigMap", "b"))
	s.run("apply -n NAMESPACE-other --name app -Rf k8s").Succeeds()
	assert.Nil(t, other.Get("ConfigMap", "b"))
	require.NotNil(t, other.Get("ConfigMap", "a"))
	assert.Equal(t, 2, s.run("delete -n NAMESPACE-other --name app -Rf k8s").Wait())
	assert.Contains(t, s.run("delete --name app").Succeeds().Output(), "for namespace "+s.Namespace+".")
	assert.Equal(t, 1, s.run("status -n NAMESPACE-other cm/a --ready false").Wait())
	s.run("delete -n NAMESPACE-other --name app").Succeeds()
	assert.Nil(t, other.Get("ConfigMap", "a"))
}

func TestDeleteKeepsACRDWithOthersInstancesAndWaitsForOwnedOnes(t *testing.T) {
	s := newShell(t)
	all := []string{testenv.WidgetCRD, testenv.CRD("Part"), testenv.Widget("w", 1), testenv.Pod{Name: "operator"}.String()}
	s.run("apply -f - --wait=false", all...).Succeeds()
	s.Apply(testenv.Widget("theirs", 1), testenv.Custom("Part", "p", 1))
	s.Patch("Part", "p", `{"metadata": {"ownerReferences": [`+testenv.OwnerReference(s.Get("Widget", "w"))+`]}}`)
	s.Hold("Part", "p")
	s.Apply(testenv.Pod{Name: "member", Owner: s.Get("Part", "p")}.String())

	deleting := s.run("delete -f -", all...)
	deleting.AwaitOutput("waiting for Part")
	s.Finalize("Part", "p", func() { assert.False(t, testenv.Terminating(s.Get("Pod", "operator"))) })
	assert.True(t, deleting.Succeeds().Printed("keeping CustomResourceDefinition widgets", "/theirs still exists"))
	assert.NotNil(t, s.Get("Widget", "theirs"))
	assert.Nil(t, s.Get("CRD", "parts.example.test"))
	s.AwaitGone("Pod", "member") // though its owner's kind went before the garbage collector knew it
}

func TestDeleteCollectsWhatIsLeftOfAnOwnerThatWentInBetween(t *testing.T) {
	s := newShell(t)
	all := []string{testenv.WidgetCRD, testenv.CRD("Part"), testenv.Widget("w", 1)}
	s.run("apply -f - --wait=false", all...).Succeeds()
	s.Apply(testenv.Custom("Part", "between", 1))
	s.Apply(testenv.Pod{Name: "member", Owner: s.Get("Part", "between")}.String())
	s.Delete("Part", "between")

	s.run("delete -f -", all...).Succeeds()
	assert.Nil(t, s.Get("CRD", "parts.example.test"))
	s.AwaitGone("Pod", "member")
}

func TestDeleteKeepsTheOperatorForAnotherObjectsFinalizerAndDoesNotWaitForIt(t *testing.T) {
	s := newShell(t)
	all := []string{testenv.WidgetCRD, testenv.Widget("w", 1), testenv.Pod{Name: "operator"}.String()}
	s.run("apply -f - --wait=false", all...).Succeeds()
	s.Apply(testenv.Widget("theirs", 1))
	s.Hold("Widget", "theirs")
	s.Patch("Widget", "theirs", `{"metadata": {"ownerReferences": [{"apiVersion": "v1", "kind": "Pod", "name": "gone", "uid": "gone"}]}}`)
	assert.True(t, s.run("delete -f -", all...).Succeeds().Printed("/theirs still exists", "needs the operator"))
	assert.False(t, testenv.Terminating(s.Get("Pod", "operator")))
}

func TestStatusSaysWhyNot(t *testing.T) {
	s := newShell(t)
	s.Apply(testenv.WidgetCRD, testenv.Widget("w", 1))
	s.Apply(testenv.Pod{Name: "member", Unschedulable: true, Owner: s.Report("Widget", "w", "Ready=False", "0 of 1 members")}.String())
	testenv.Until(t, "the scheduler has warned", func() bool {
		return len(s.List("Event", "")) > 0 && strings.Contains(fmt.Sprint(s.Get("Pod", "member")), "Unschedulable")
	})

	table := s.run("status Widget.example.test/w widgets.example.test/absent")
	assert.Equal(t, 3, table.Wait())
	for _, line := range [][]string{{"Widget", "waiting", "0 of 1 members"}, {"/absent", "does not exist"}, {"/member", "waiting", "Unschedulable"}, {"warning", "ago: FailedScheduling"}} {
		assert.True(t, table.Printed(line...), "%q", line)
	}

	listed := s.run("status widgets.example.test/w -o json")
	listed.Wait()
	var findings []struct {
		APIVersion, Kind, Verdict string
		Events                    []struct{ Reason string }
	}
	require.NoError(t, json.Unmarshal([]byte(listed.Output()), &findings))
	assert.Equal(t, s.Expand("[{example.test/v1 Widget waiting []} {v1 Pod waiting [{FailedScheduling}]}]"), fmt.Sprint(findings))
}

func TestOfflineStatusNeedsNoCluster(t *testing.T) {
	cmd := exec.Command(testenv.Binary(t, "crdlink"), "status", "--offline", "-f", "-", "-o", "json")
	cmd.Env, cmd.Stdin = []string{"HOME=" + t.TempDir()}, strings.NewReader(`kind: List
items:
- {apiVersion: a.b/v1, kind: Z, metadata: {name: z, namespace: n1}, status: {conditions: [{type: Ready, status: "True"}]}}
- {apiVersion: a.b/v1, kind: A, status: {conditions: [{type: Stalled, status: "True"}]}}`)
	assert.JSONEq(t, `[
		{"apiVersion": "a.b/v1", "kind": "Z", "namespace": "n1", "name": "z", "verdict": "ready", "message": "Ready=True"},
		{"apiVersion": "a.b/v1", "kind": "A", "namespace": "", "name": "", "verdict": "failed", "message": "Stalled=True"}]`,
		testenv.Start(t, cmd).Succeeds().Output())
}

func TestBadInputExitsWithTwoAndChangesNothing(t *testing.T) {
	s := newShell(t)
	for args, want := range map[string]string{
		"apply -f - -f missing.yaml":                   "missing.yaml: no such file",
		"apply -f - --kind Kafka":                      `--kind: "Kafka" names no group`,
		"apply -f - --ready .[ widgets.example.test/w": "--ready is not a valid jq expression",
		"apply -f - --pod-selector a":                  "--pod-selector:",
		"apply -f - --context nowhere":                 `context "nowhere" does not exist`,
		"apply -f - --timout 1s":                       "unknown flag: --timout",
		"aply":                                         `there is no command "aply"`,
		"wait":                                         "nothing to work on",
		"status -f - -o yaml":                          "use table or json",
		"status --offline widgets.example.test/w":      "--offline judges only files",
		"delete configmap/a":                           "delete takes no arguments",
	} {
		process := s.run(args, testenv.ConfigMap("a"))
		assert.Equal(t, 2, process.Wait(), args)
		assert.Contains(t, process.Output(), want)
	}
	assert.Nil(t, s.Get("ConfigMap", "a"))
}

func TestATerminalGetsLiveProgressAndCtrlCEndsIt(t *testing.T) {
	s := newShell(t)
	screen, terminal, err := pty.Open()
	require.NoError(t, err)
	defer screen.Close()
	cmd := s.command(testenv.ConfigMap("a")+"---\n"+testenv.Widget("w", 1), "apply", "-f", "-")
	cmd.Stdout = terminal
	process := testenv.Start(t, cmd)
	require.NoError(t, terminal.Close())
	go func() { _, _ = io.Copy(process, screen) }()

	process.AwaitOutput("1 of 2 ready, 1s")
	process.Stop()
	assert.Equal(t, 130, process.Wait())
	assert.Contains(t, process.Output(), "\x1b[2A\x1b[J")
	assert.NotContains(t, process.Output(), "/a: ready", "it was ready at once")
}
