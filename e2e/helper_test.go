package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/crdlink/crdlink/internal/testenv"
)

// commandPIDs are those of the running `crdlink tilt SUBCOMMAND`s that Tilt has started.
func (t *tilt) commandPIDs(subcommand string) (pids []int) {
	for _, command := range t.list("cmds") {
		args, _, _ := unstructured.NestedStringSlice(command.Object, "spec", "args")
		pid, running, _ := unstructured.NestedInt64(command.Object, "status", "running", "pid")
		if running && len(args) > 2 && args[2] == subcommand {
			pids = append(pids, int(pid))
		}
	}
	return pids
}

// helperPID is that of the one process that does the work of all rows.
func (t *tilt) helperPID() int {
	var pids []int
	testenv.Until(t.project.t, "there is one helper", func() bool {
		pids = t.commandPIDs("helper")
		return len(pids) == 1
	})
	return pids[0]
}

// killHelper returns once the row has noticed.
func (t *tilt) killHelper(row string) {
	require.NoError(t.project.t, syscall.Kill(t.helperPID(), syscall.SIGKILL))
	t.AwaitOutput(row+" │", "helper has stopped")
}

func TestNoRowIsGreenWithoutItsHelperAndAllRecover(t *testing.T) {
	p := newProject(t, "two-rows")
	p.write("widget.yaml", testenv.Widget("w", 1), testenv.ConfigMap("settings"))
	tilt, _ := p.upAndGreen()

	first := tilt.helperPID()
	unlock := holdHelperStart(t, tilt)
	require.NoError(t, syscall.Kill(first, syscall.SIGKILL))
	tilt.await("operator", pending)
	tilt.await("widget", pending)
	unlock()
	tilt.await("operator", green)
	tilt.await("widget", green)
	assert.NotEqual(t, first, tilt.helperPID())

	unlock = holdHelperStart(t, tilt)
	require.NoError(t, syscall.Kill(tilt.helperPID(), syscall.SIGKILL))
	p.Delete("ConfigMap", "settings")
	unlock()
	tilt.await("widget", red)
	tilt.AwaitOutput("widget │", "something deleted it")
	assert.Nil(t, p.Get("ConfigMap", "settings"), "a new helper carries on, and does not apply again")
}

func TestARedRowRecoversThoughItsHelperWasKilled(t *testing.T) {
	p := newProject(t, "two-rows")
	tilt, _ := p.upAndGreen()
	p.Report("Widget", "w", "Stalled=True", "the disk is full")
	tilt.await("widget", red)
	tilt.killHelper("widget")
	tilt.await("operator", green)
	assert.Equal(t, red, tilt.colour("widget"))

	p.MakeReady("w")
	tilt.await("widget", green)
	testenv.Until(t, "the follower has gone", func() bool { return len(tilt.commandPIDs("follow")) == 0 })
}

func TestARedRowIsCleanedUpWhenDisabled(t *testing.T) {
	p := newProject(t, "two-rows")
	tilt, _ := p.upAndGreen()
	p.Report("Widget", "w", "Stalled=True", "the disk is full")
	tilt.await("widget", red)
	tilt.command("disable", "widget")
	p.AwaitGone("Widget", "w")
	testenv.Until(t, "the follower has gone", func() bool { return len(tilt.commandPIDs("follow")) == 0 })
}

func TestAnEditThatIsHeldBackOutlastsTheHelperAndDeletesNothing(t *testing.T) {
	p := newProject(t, "one-row")
	row := func(namespace string) string {
		return fmt.Sprintf("k8s_link('settings', 'settings.yaml', namespace=%q, trigger_mode=TRIGGER_MODE_MANUAL)", namespace)
	}
	p.write("settings.yaml", testenv.ConfigMap("settings"))
	p.tiltfile(row(p.Namespace))
	tilt := p.up()
	tilt.await("settings", green)
	before := p.Get("ConfigMap", "settings")

	p.tiltfile(row(p.Namespace + "-missing"))
	tilt.AwaitOutput("settings │", "The edit is held back")
	tilt.killHelper("settings")
	tilt.AwaitOutput("settings │", "The edit is held back")
	tilt.await("settings", green)
	assert.Empty(t, tilt.commandPIDs("cleanup"))
	assert.Equal(t, before.GetUID(), p.Get("ConfigMap", "settings").GetUID())

	tilt.command("trigger", "settings")
	p.AwaitGone("ConfigMap", "settings")
}

func TestWhatHappensWhileThereIsNoHelperIsNotLost(t *testing.T) {
	p := newProject(t, "one-row")
	p.write("manual.yaml", testenv.ConfigMap("stays"), testenv.ConfigMap("goes"))
	p.write("other.yaml", testenv.ConfigMap("other"))
	p.tiltfile("k8s_link('manual', 'manual.yaml', trigger_mode=TRIGGER_MODE_MANUAL)", "k8s_link('other', 'other.yaml')")
	tilt := p.up()
	tilt.await("manual", green)
	tilt.await("other", green)

	unlock := holdHelperStart(t, tilt)
	tilt.killHelper("manual")
	tilt.command("disable", "other")
	tilt.awaitRestart("manual", func() { p.write("manual.yaml", testenv.ConfigMap("stays")) })
	unlock()
	p.AwaitGone("ConfigMap", "other")
	tilt.AwaitOutput("manual │", "trigger the row to apply the edit")
	require.NotNil(t, p.Get("ConfigMap", "goes"))
	tilt.command("trigger", "manual")
	p.AwaitGone("ConfigMap", "goes")
}

func TestARowInTroubleHoldsUpNoOther(t *testing.T) {
	p := newProject(t, "one-row")
	var slow []string
	for i := range 40 {
		slow = append(slow, testenv.Widget(fmt.Sprint("slow-", i), 1))
	}
	p.write("slow.yaml", slow...)
	p.write("refused.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: Refused_}}")
	p.write("widget.yaml", testenv.WidgetCRD, testenv.Widget("w", 1), testenv.ConfigMap("settings"))
	p.tiltfile("k8s_link('slow', 'slow.yaml', ready='last(repeat(1))')", "k8s_link('refused', 'refused.yaml')", "k8s_link('widget', 'widget.yaml')")
	tilt, _ := p.upAndGreen()
	tilt.await("refused", red)
	p.Report("Widget", "w", "Stalled=True", "the disk is full")
	tilt.await("widget", red)
	assert.NotEqual(t, green, tilt.colour("slow"))
}

func TestARowThatLacksRightsHoldsUpNoOther(t *testing.T) {
	p := newProject(t, "one-row")
	p.Apply(testenv.WidgetCRD,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: NAMESPACE},
			rules: [{apiGroups: [example.test, apps], resources: ["*"], verbs: ["*"]}, {apiGroups: [""], resources: [configmaps, pods, events], verbs: ["*"]}]}`,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: developer},
			roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: NAMESPACE}, subjects: [{kind: User, name: NAMESPACE}]}`)
	p.env = append(p.env, "KUBECONFIG="+p.KubeconfigOf(p.Namespace))
	p.write("denied.yaml", "{apiVersion: v1, kind: ServiceAccount, metadata: {name: denied}}")
	p.tiltfile("k8s_link('denied', 'denied.yaml')", "k8s_link('widget', 'widget.yaml')")
	tilt, _ := p.upAndGreen()
	tilt.await("denied", red)
	tilt.AwaitOutput("denied │", "forbidden")
	p.Report("Widget", "w", "Stalled=True", "the disk is full")
	tilt.await("widget", red)
}

func TestTwoTiltsOfOneProjectShareNoHelper(t *testing.T) {
	p := newProject(t, "two-rows")
	first, _ := p.upAndGreen()
	second := p.up()
	second.await("widget", green)
	helper := second.helperPID()
	require.NotEqual(t, first.helperPID(), helper)

	first.Kill()
	p.Report("Widget", "w", "Stalled=True", "the disk is full")
	second.await("widget", red)
	assert.Equal(t, helper, second.helperPID())
	assert.False(t, second.Printed("helper has stopped"))
}

func TestAKilledClientIsNeverGreenAndNothingOutlivesTilt(t *testing.T) {
	p := newProject(t, "two-rows")
	tilt, widget := p.upAndGreen()
	require.NoError(t, syscall.Kill(tilt.clientPID("widget"), syscall.SIGKILL))
	tilt.await("widget", red)
	tilt.command("trigger", "widget")
	tilt.await("widget", green)
	p.Report("Widget", "w", "Stalled=True", "the disk is full")
	tilt.await("widget", red)

	ours := append(tilt.commandPIDs("follow"), tilt.helperPID(), tilt.clientPID("operator"))
	require.Len(t, ours, 3)
	folder := tilt.privateFolder()
	testenv.Until(t, "a probe is waiting", func() bool { return len(testenv.Processes(t, folder)) > 0 })
	tilt.Kill()
	testenv.Until(t, "every process has gone", func() bool {
		running := testenv.Processes(t, "crdlink tilt ")
		return len(testenv.Processes(t, folder)) == 0 && !slices.ContainsFunc(ours, func(pid int) bool { return running[pid] != "" })
	})
	assert.Equal(t, widget.GetUID(), p.Get("Widget", "w").GetUID())
}

// privateFolder is the one that the extension made for this Tilt.
func (t *tilt) privateFolder() string {
	for _, command := range t.list("cmds") {
		probe, _, _ := unstructured.NestedStringSlice(command.Object, "spec", "readinessProbe", "exec", "command")
		if len(probe) > 0 && strings.Contains(probe[len(probe)-1], "/probe-") {
			return filepath.Dir(probe[len(probe)-1])
		}
	}
	require.FailNow(t.project.t, "Tilt has no row")
	return ""
}

// holdHelperStart takes the lock that a client needs to start a helper, so that the rows have none for as long as the test likes.
func holdHelperStart(t *testing.T, running *tilt) (unlock func()) {
	lock := flock.New(filepath.Join(running.privateFolder(), "start-helper.lock"))
	require.NoError(t, lock.Lock())
	return func() { require.NoError(t, lock.Unlock()) }
}
