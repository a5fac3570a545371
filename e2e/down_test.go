package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/testenv"
)

// paste runs the kubectl commands in an output as a user would, from a shell.
func (p *project) paste(output string) *testenv.Process {
	p.t.Helper()
	var script []string
	for line := range strings.Lines(output) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "kubectl ") {
			script = append(script, line)
		}
	}
	require.NotEmpty(p.t, script, "there is no command in the output")
	cmd := exec.Command("sh", "-ec", strings.Join(script, "\n"))
	cmd.Dir, cmd.Env = p.dir, p.env
	return testenv.Start(p.t, cmd)
}

func TestDownKeepsWhatTheTiltfileLeavesOutHoweverItFindsOut(t *testing.T) {
	t.Parallel()
	for name, goingUp := range map[string]string{
		"its arguments":     "'down' not in sys.argv",
		"a computed name":   "getattr(config, 'tilt_sub' + 'command') != 'do' + 'wn'",
		"the process table": "'down' not in str(local('ps -o args= -p $PPID')).split()",
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, "one-row")
			p.Apply(testenv.WidgetCRD)
			p.write("db.yaml", testenv.Widget("db", 1), testenv.ConfigMap("shared"))
			p.write("widget.yaml", testenv.Widget("w", 1), testenv.ConfigMap("shared"))
			p.write("native-db.yaml", testenv.Widget("native-db", 1))
			p.write("native.yaml", testenv.Widget("native", 1))
			p.tiltfile(
				"k8s_yaml(['operator.yaml', 'native.yaml'])",
				"k8s_link('widget', 'widget.yaml')",
				"if "+goingUp+":",
				"  k8s_link('db', 'db.yaml')",
				"  k8s_yaml('native-db.yaml')",
			)
			tilt := p.ci()
			p.MakeReady("w")
			p.MakeReady("db")
			tilt.Succeeds()
			p.Hold("Widget", "w")
			p.Hold("Widget", "native")

			down := p.down()
			p.Finalize("Widget", "w", p.operatorRuns)
			p.Finalize("Widget", "native", p.operatorRuns)
			down.Succeeds()
			assert.Nil(t, p.Get("Deployment", "operator"))
			assert.NotNil(t, p.Get("Widget", "db"))
			assert.NotNil(t, p.Get("Widget", "native-db"))
			assert.NotNil(t, p.Get("ConfigMap", "shared"))
		})
	}
}

func TestDownKeepsARowThatIsNotEnabledOnTheWayDown(t *testing.T) {
	p := newProject(t, "one-row")
	p.Apply(testenv.WidgetCRD)
	p.write("db.yaml", testenv.Widget("db", 1))
	p.tiltfile(
		"k8s_yaml('operator.yaml')",
		"k8s_link('db', 'db.yaml')",
		"k8s_link('widget', 'widget.yaml')",
		"if sys.argv[1] == 'down':",
		"  config.set_enabled_resources(['widget'])",
	)
	tilt := p.ci()
	p.MakeReady("w")
	p.MakeReady("db")
	tilt.Succeeds()
	assert.True(t, p.down().Succeeds().Printed("warning", "chooses the enabled resources"))
	assert.Nil(t, p.Get("Widget", "w"))
	assert.NotNil(t, p.Get("Widget", "db"))
}

func TestDownKeepsWhatTheTiltfileMarksOnlyOnTheWayDown(t *testing.T) {
	p := newProject(t, "one-row")
	p.Apply(testenv.WidgetCRD)
	p.write("kept.yaml", strings.Replace(testenv.Widget("w", 1), "name: w", "name: w\n  annotations: {tilt.dev/down-policy: keep}", 1))
	p.tiltfile("k8s_yaml('kept.yaml' if config.tilt_subcommand == 'down' else 'widget.yaml')", "k8s_link('operator', 'operator.yaml')")
	p.ci().Succeeds()
	assert.True(t, p.down().Succeeds().Printed("warning", "may declare other YAML"))
	assert.NotNil(t, p.Get("Widget", "w"))
}

func TestDownRefusesToLetTiltDestroyWhatIsToStay(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ native, row, kind, name string }{
		"left out, with its CRD":   {"crd.yaml", "if 'down' not in sys.argv:\n  k8s_link('a', 'widget.yaml', namespace='NAMESPACE-own')", "Widget", "w"},
		"kept, with its namespace": {"namespace.yaml", "k8s_link('a', 'kept.yaml', namespace='NAMESPACE-own')", "ConfigMap", "kept"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, "one-row")
			own := p.In("NAMESPACE-own")
			p.write("kept.yaml", kept)
			p.write("namespace.yaml", "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: NAMESPACE-own")
			p.tiltfile("k8s_yaml('"+c.native+"')", "k8s_link('operator', 'operator.yaml')", c.row)
			tilt := p.ci()
			if c.kind == "Widget" {
				own.MakeReady("w")
			}
			tilt.Succeeds()

			assert.Contains(t, p.down("--delete-namespaces").Fails().LastLines(1), "is to stay, but Tilt would destroy it")
			require.NotNil(t, p.Get("Deployment", "operator"))
			p.edit(c.native, "metadata:", "metadata:\n  annotations: {tilt.dev/down-policy: keep}")
			p.down("--delete-namespaces").Succeeds()
			assert.False(t, testenv.Terminating(own.Get(c.kind, c.name)))
			assert.False(t, testenv.Terminating(p.Get("Namespace", "NAMESPACE-own")))
		})
	}
}

func TestAHookOnTheWayDownRunsOnceAndFinalizersStillRun(t *testing.T) {
	p := newProject(t, "one-row")
	p.tiltfile(
		"if config.tilt_subcommand == 'down':",
		"  local('mkdir hook-ran')",
		"k8s_yaml('operator.yaml')",
		"k8s_link('widget', ['crd.yaml', 'widget.yaml'])",
	)
	p.passCI()
	p.Hold("Widget", "w")
	down := p.down()
	p.Finalize("Widget", "w", p.operatorRuns)
	down.Succeeds()
	assert.Nil(t, p.Get("Deployment", "operator"))
}

func TestDownDeletesARowThatOnlyTheFirstLoadOfAProcessDeclares(t *testing.T) {
	p := newProject(t, "one-row")
	p.Apply(testenv.WidgetCRD)
	p.write("once.yaml", testenv.ConfigMap("once"))
	p.tiltfile(
		"first_in_process = not os.getenv('ONCE')",
		"os.putenv('ONCE', '1')",
		"if not os.path.exists('loaded'):",
		"  local('touch loaded')",
		"  k8s_link('once', 'once.yaml')",
		"if first_in_process:",
		"  k8s_yaml('operator.yaml')",
		"  k8s_link('widget', 'widget.yaml')",
	)
	p.passCI()
	p.Hold("Widget", "w")
	require.NoError(t, os.Remove(filepath.Join(p.dir, "loaded")))

	down := p.down()
	p.Finalize("Widget", "w", p.operatorRuns)
	down.Succeeds()
	assert.Nil(t, p.Get("ConfigMap", "once"))
	assert.Nil(t, p.Get("Deployment", "operator"))
}

func TestATestForCIAndTheWordDownChangeNothing(t *testing.T) {
	p := newProject(t, "one-row")
	p.write("settings.yaml", `{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {direction: "down"}}`)
	p.write("buttons.star", `ICON = "down"`)
	p.tiltfile(
		"load('./buttons.star', 'ICON')",
		"if config.tilt_subcommand == 'ci':",
		"  print('in a pipeline')",
		"k8s_yaml(['crd.yaml', 'operator.yaml', 'settings.yaml'])",
		"k8s_link('widget', 'widget.yaml')",
	)
	p.passCI()
	p.Hold("Widget", "w")
	down := p.down()
	p.Finalize("Widget", "w", p.operatorRuns)
	assert.NotContains(t, down.Succeeds().Output(), "warning")
}

func TestAFinalizerMayOutlastTiltsLimitOnADeleteCommand(t *testing.T) {
	t.Parallel()
	const limit = "update_settings(k8s_upsert_timeout_secs=%d)"
	rows := "k8s_link('operator', ['crd.yaml', 'operator.yaml'])\nk8s_link('widget', 'widget.yaml')"
	// With this, nothing can be drained during the load.
	chooses := "if config.tilt_subcommand == 'down':\n  config.set_enabled_resources(['operator', 'widget'])"
	cases := map[string]struct {
		lines []string
		// Tilt sets no limit on a load.
		waitsDuringLoad bool
	}{
		// This limit stays in force, so it has to leave time for the deletions that need no wait.
		"set last":            {lines: []string{rows, fmt.Sprintf(limit, 60)}, waitsDuringLoad: true},
		"with no early drain": {lines: []string{fmt.Sprintf(limit, 1), chooses, rows}},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, "one-row")
			p.write("widget.yaml", testenv.Widget("w", 1), testenv.Widget("part", 1))
			p.tiltfile(c.lines...)
			tilt := p.ci()
			owner := p.MakeReady("w")
			p.MakeReady("part")
			tilt.Succeeds()
			p.Patch("Widget", "part", `{"metadata": {"ownerReferences": [`+testenv.OwnerReference(owner)+`]}}`)
			p.Hold("Widget", "w")
			p.Hold("Widget", "part")

			// Each of these lines comes after a second of waiting.
			down := p.down()
			down.AwaitOutput("waiting for Widget", "/w:")
			p.Finalize("Widget", "w", func() { assert.False(t, testenv.Terminating(p.Get("Widget", "part")), "the owner goes first") })
			down.AwaitOutput("waiting for Widget", "/part:")
			assert.Equal(t, c.waitsDuringLoad, !down.Printed("Successfully loaded Tiltfile"), "it waits during the load")
			p.Finalize("Widget", "part", p.operatorRuns)
			down.Succeeds()
			assert.Nil(t, p.Get("Deployment", "operator"))
		})
	}
}

func TestDownAfterTheDefaultNamespaceHasChanged(t *testing.T) {
	p := newProject(t, "one-row")
	p.write("all.yaml", testenv.WidgetCRD, testenv.ConfigMap("each"), "{apiVersion: v1, kind: ConfigMap, metadata: {name: fixed, namespace: NAMESPACE}}")
	p.tiltfile("k8s_link('all', 'all.yaml')")
	p.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: NAMESPACE-new}}")
	useNamespace := func(name string) {
		p.start("kubectl", "config", "set-context", "--current", "--namespace", p.Expand(name)).Succeeds()
	}
	p.ci().Succeeds()
	// A namespace that is asked for is a deployment beside the first, and takes nothing from it.
	flag := p.Expand("--namespace=NAMESPACE-new")
	p.ci(flag).Succeeds()
	p.down(flag).Succeeds()
	require.NotNil(t, p.Get("ConfigMap", "fixed"))

	useNamespace("NAMESPACE-new")
	p.ci().Succeeds()
	p.down().Succeeds()
	assert.Nil(t, p.Get("CRD", testenv.WidgetCRDName))
	assert.Nil(t, p.Get("ConfigMap", "fixed"))
	assert.Nil(t, p.In("NAMESPACE-new").Get("ConfigMap", "each"))
	require.NotNil(t, p.Get("ConfigMap", "each"), "that is another deployment")

	useNamespace("NAMESPACE")
	p.down().Succeeds()
	assert.Nil(t, p.Get("ConfigMap", "each"))
	assert.Empty(t, p.List("ConfigMap", "crdlink.dev/inventory"))
}

func TestDownAfterTheProjectHasMovedGivesTheCommand(t *testing.T) {
	p := newProject(t, "two-rows")
	p.passCI()
	moved := p.dir + " moved"
	require.NoError(t, os.Rename(p.dir, moved))
	p.dir = moved

	down := p.down().Succeeds()
	assert.True(t, down.Printed("keeping Widget", "my project/Tiltfile", "folder is gone"))
	require.NotNil(t, p.Get("Widget", "w"))
	p.paste(down.Output()).Succeeds()
	assert.Nil(t, p.Get("CRD", testenv.WidgetCRDName))
	assert.Nil(t, p.Get("Deployment", "operator"))
	assert.Empty(t, p.List("ConfigMap", "crdlink.dev/inventory"))
}

func TestDownEndsWithWhatIsLeftAndHowToDeleteIt(t *testing.T) {
	p := newProject(t, "two-rows")
	p.write("widget.yaml", testenv.Widget("w", 1), kept, testenv.ConfigMap("goes"))
	p.passCI()
	p.Apply(testenv.Widget("made-by-the-operator", 1))
	p.Hold("Widget", "made-by-the-operator")

	last := p.down().Succeeds().LastLines(7)
	assert.Contains(t, last, p.Expand("keeping CustomResourceDefinition widgets.example.test: Widget NAMESPACE/made-by-the-operator still exists"))
	assert.Contains(t, last, p.Expand("keeping Deployment NAMESPACE/operator: it came with the operator"))
	assert.Contains(t, last, p.Expand("keeping ConfigMap NAMESPACE/kept: it is annotated"))

	finish := p.paste(last)
	p.Finalize("Widget", "made-by-the-operator", func() { assert.NotNil(t, p.Get("Deployment", "operator")) })
	finish.Succeeds()
	assert.Nil(t, p.Get("CRD", testenv.WidgetCRDName))
	assert.Nil(t, p.Get("Deployment", "operator"))
	assert.Empty(t, p.List("ConfigMap", "crdlink.dev/inventory"))
	assert.NotNil(t, p.Get("ConfigMap", "kept"))
}

func TestTheRemedyForAStuckFinalizerIsPrintedOnceAndWorksWhenPasted(t *testing.T) {
	t.Parallel()
	for name, operator := range map[string]string{"after the load": "k8s_link('operator', 'operator.yaml')", "during the load": "k8s_yaml('operator.yaml')"} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, "one-row")
			const role = "it's $(touch pwned) NAMESPACE"
			p.write("widget.yaml", testenv.WidgetCRD, testenv.Widget("w", 1))
			p.write("role.yaml", fmt.Sprintf("{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %q}}", role))
			p.tiltfile(operator, "k8s_link('widget', ['widget.yaml', 'role.yaml'], timeout='1m')")
			p.passCI()
			p.edit("Tiltfile", "1m", "1s")
			p.Hold("Widget", "w")
			p.Hold("ClusterRole", role)
			p.Webhook()
			testenv.Until(t, "the webhook is in force", func() bool {
				return p.start("kubectl", "label", "--dry-run=server", p.Expand("widgets.example.test/w"), "a=b").Wait() != 0
			})

			for _, stuck := range [][2]string{{"Widget", "w"}, {"ClusterRole", role}} {
				output := p.down().Fails().Output()
				assert.Equal(t, 1, strings.Count(output, `"finalizers":null`))
				require.NotNil(t, p.Get("Deployment", "operator"))
				p.paste(output).Succeeds()
				assert.Nil(t, p.Get(stuck[0], stuck[1]))
			}
			assert.NoFileExists(t, filepath.Join(p.dir, "pwned"))
			assert.Contains(t, fmt.Sprint(p.Get("ValidatingWebhookConfiguration", "example.test").Object["webhooks"]), "failurePolicy:Fail")
			p.down().Succeeds()
		})
	}
}

func TestWhatTwoRowsShareGoesWhenTheSecondIsDisabled(t *testing.T) {
	p := newProject(t, "one-row")
	p.write("a.yaml", testenv.ConfigMap("shared"), testenv.ConfigMap("a"))
	p.write("b.yaml", testenv.ConfigMap("shared"))
	p.tiltfile("k8s_link('a', 'a.yaml')", "k8s_link('b', 'b.yaml')")
	tilt := p.up()
	tilt.await("a", green)
	tilt.await("b", green)
	tilt.command("disable", "a")
	tilt.AwaitOutput("keeping ConfigMap", "/shared")
	tilt.command("disable", "b")
	p.AwaitGone("ConfigMap", "shared")

	tilt.command("enable", "a", "b")
	tilt.await("a", green)
	tilt.await("b", green)
	tilt.command("disable", "a", "b")
	p.AwaitGone("ConfigMap", "shared")
}

func TestWhatMovedOverFromK8sYAMLIsDeletedAsBefore(t *testing.T) {
	p := newProject(t, "one-row")
	p.write("app.yaml", testenv.WidgetCRD,
		`{apiVersion: apps/v1, kind: Deployment, metadata: {name: app}, spec: {selector: {matchLabels: {app: app}}, template: {metadata: {labels: {app: app}},
      spec: {containers: [{name: app, image: example.invalid/app, ports: [{containerPort: 80}], env: [{name: A, value: a}, {name: B, value: b}]}]}}}}`,
		`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {selector: {matchLabels: {app: db}}, template: {metadata: {labels: {app: db}},
      spec: {containers: [{name: db, image: example.invalid/db}]}}}}`,
		`{apiVersion: v1, kind: Service, metadata: {name: app}, spec: {type: NodePort, selector: {app: app}, ports: [{port: 80}]}}`,
		`{apiVersion: v1, kind: Secret, metadata: {name: app}, stringData: {password: secret}}`,
		`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: app}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`,
	)
	p.tiltfile("k8s_yaml('app.yaml')")
	p.ci().Succeeds()
	p.tiltfile("k8s_link('app', 'app.yaml')")
	p.ci().Succeeds()
	p.edit("app.yaml", ", {name: B, value: b}", "")
	p.ci().Succeeds()

	assert.NotContains(t, p.down().Succeeds().Output(), "keeping")
	for kind, name := range map[string]string{"Deployment": "app", "StatefulSet": "db", "Service": "app", "Secret": "app", "PersistentVolumeClaim": "app", "CRD": testenv.WidgetCRDName} {
		p.AwaitGone(kind, name)
	}
}
