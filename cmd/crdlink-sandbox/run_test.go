package main

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRunReturnsTheCommandsStatusAndEndsItsChildren(t *testing.T) {
	u := newUser(t)
	cmd := u.script(`linger & cat; "$KUBECTL" get nodes -o name | grep -c node/; exit 7`)
	cmd.Stdin = strings.NewReader("input\n")
	got := u.start(cmd)()

	assert.Equal(t, 7, got.status, got.stderr)
	assert.Equal(t, "input\n1\n", got.stdout)
	assert.Contains(t, got.stderr, "it runs no containers")
	assert.FileExists(t, u.path("lingering"))
	u.assertNothingLeft(t)
}

func TestRunPassesOnASignalAndReportsIt(t *testing.T) {
	u := newUser(t)
	cmd := u.script(`linger; exit 0`)
	wait := u.start(cmd)
	u.awaitFile("lingering")
	require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))

	assert.Equal(t, 128+int(syscall.SIGTERM), wait().status)
	u.assertNothingLeft(t)
}

func TestRunInterruptedWhileStartingRunsNothing(t *testing.T) {
	u := newUser(t)
	cmd := u.script(`touch ran`)
	wait := u.start(cmd)
	// A frozen API server keeps the start from finishing first.
	require.NoError(t, syscall.Kill(u.awaitProcess("--etcd-servers"), syscall.SIGSTOP))
	require.NoError(t, cmd.Process.Signal(syscall.SIGINT))

	assert.Equal(t, result{status: 130}, wait())
	assert.NoFileExists(t, u.path("ran"))
	u.assertNothingLeft(t)
}

func (u user) startOnTerminal(cmd *exec.Cmd) (keyboard io.Writer) {
	terminal, err := pty.Start(cmd)
	require.NoError(u.t, err)
	u.t.Cleanup(func() { _ = terminal.Close() })
	go func() { _, _ = io.Copy(io.Discard, terminal) }()
	return terminal
}

func TestCtrlCReachesTheCommandOnceWhileTheClusterStillAnswers(t *testing.T) {
	u := newUser(t)
	cmd := u.script(`
		trap 'echo interrupted >> seen' INT
		read -r line < /dev/tty; echo "$line" >> seen
		touch waiting
		until grep -q interrupted seen; do sleep 0.1; done
		"$KUBECTL" get namespace default -o name >> seen
		exit 3`)
	keyboard := u.startOnTerminal(cmd)
	_, err := io.WriteString(keyboard, "typed\n")
	require.NoError(t, err)
	u.awaitFile("waiting")
	_, err = io.WriteString(keyboard, "\x03")
	require.NoError(t, err)

	require.EqualError(t, cmd.Wait(), "exit status 3")
	seen, err := os.ReadFile(u.path("seen"))
	require.NoError(t, err)
	assert.Equal(t, "typed\ninterrupted\nnamespace/default\n", string(seen))
	u.assertNothingLeft(t)
}

func TestAKilledRunLeavesNothing(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(user, *exec.Cmd){
		"in a pipeline": func(u user, cmd *exec.Cmd) { u.start(cmd) },
		"on a terminal": func(u user, cmd *exec.Cmd) { u.startOnTerminal(cmd) },
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			// The terminal's own hang-up must not be what ends them.
			cmd := u.script(`trap '' HUP; linger; exit 0`)
			start(u, cmd)
			u.awaitFile("lingering")
			require.NoError(t, cmd.Process.Kill())
			require.EqualError(t, cmd.Wait(), "signal: killed")
			u.awaitNothingLeft()
		})
	}
}

func TestADyingComponentFailsEvenACommandThatPasses(t *testing.T) {
	u := newUser(t)
	wait := u.start(u.script(`trap 'exit 0' TERM; linger 2>/dev/null & wait`))
	u.awaitFile("lingering")
	u.killProcess("/kube-scheduler ")

	got := wait()
	assert.Equal(t, 1, got.status)
	assert.Contains(t, got.stderr, "crdlink-sandbox: kube-scheduler stopped unexpectedly (signal: killed). The end of its log:\n")
	assert.Contains(t, got.stderr, "Starting Kubernetes Scheduler")
	assert.Equal(t, 1, strings.Count(got.stderr, "stopped unexpectedly"))
	u.assertNothingLeft(t)
}

func TestBadInputIsRefusedInOneLine(t *testing.T) {
	u := newUser(t)
	require.NoError(t, os.WriteFile(u.path("not-yaml"), []byte("kind: Stage\n\tspec: ["), 0o600))
	for _, test := range []struct {
		args   string
		status int
		want   string
	}{
		{"run", 1, "run needs a command"},
		{"run -- nonesuch", 127, `"nonesuch": executable file not found`},
		{"run -- ./not-yaml", 126, "permission denied"},
		{"run --nodes -1 -- true", 1, "--nodes -1: give a number from 0 to 1000"},
		{"run --node 2 -- true", 1, "unknown flag: --node"},
		{"run --stages missing.yaml -- true", 1, "missing.yaml"},
		{"run --stages not-yaml -- true", 1, "not-yaml"},
		{"run --bin-dir nowhere -- true", 1, "in nowhere: correct --bin-dir"},
		{"up --bin-dir nowhere", 1, "in nowhere: correct --bin-dir"},
		{"up --stages missing.yaml", 1, "missing.yaml"},
		{"up --stages /dev/stdin", 1, "cannot read standard input"},
		{"up --name ../outside", 1, `--name "../outside"`},
		{"down other", 1, "use --name"},
		{"kubeconfig", 1, `sandbox "default" is not running`},
	} {
		got := u.run(strings.Fields(test.args)...)
		assert.Equal(t, test.status, got.status, test.args)
		assert.Contains(t, got.stderr, test.want, test.args)
		assert.Regexp(t, `^crdlink-sandbox: .*\n$`, got.stderr, test.args)
		assert.Equal(t, map[string]string{"kubeconfig": os.DevNull + "\n"}[test.args], got.stdout, test.args)
	}
	u.assertNothingLeft(t)
	assert.NoDirExists(t, u.path("home/default"))
}

func TestRunShowsWhatIsWrongWithStages(t *testing.T) {
	u := newUser(t)
	stage := func(name, spec string) string {
		return "---\n{apiVersion: kwok.x-k8s.io/v1alpha1, kind: Stage, metadata: {name: " + name + "}, spec: {" + spec + "}}\n"
	}
	files := stage("broken", `resourceRef: {kind: Pod}, selector: {}, next: {statusTemplate: '{{ fail "no luck" }}'}`) +
		stage("misspelt", "resourceRef: {apiGroup: example.com/v1, kind: Wigdet}, selector: {}")
	require.NoError(t, os.WriteFile(u.path("files.yaml"), []byte(files), 0o600))
	cmd := u.command("run", "-c", "files.yaml", "--", "sh", "-c", `
		"$KUBECTL" apply -f - && "$KUBECTL" wait stage/refused --for=condition=Stalled && "$KUBECTL" run web --image=app &&
		until "$KUBECTL" get events | grep -q StageFailed; do sleep 0.1; done`)
	cmd.Stdin = strings.NewReader(stage("refused", "resourceRef: {kind: Pod}, weightFrom: {expressionFrom: '.a |'}"))
	got := u.start(cmd)()

	assert.Zero(t, got.status, got.stderr)
	assert.Regexp(t, "replaces the built-in Stages for pod: .*kubectl apply", got.stderr)
	assert.Regexp(t, `Stage "broken": failed on Pod default/web: .*no luck`, got.stderr)
	assert.Contains(t, got.stderr, `Stage "misspelt": not in force until the cluster has wigdet in example.com/v1`)
	assert.Contains(t, got.stderr, `Stage "refused": refused: spec.weightFrom`)
}
