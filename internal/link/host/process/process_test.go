package process_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/link/host/process"
	"github.com/crdlink/crdlink/internal/testenv"
)

const roleVariable = "PROCESS_TEST_ROLE"

// TestMain also plays a debugger, which ignores SIGTERM and has its target in another process group, and the program that starts one.
func TestMain(m *testing.M) {
	switch os.Getenv(roleVariable) {
	case "debugger":
		target := exec.Command("sh", "-c", `trap "" TERM; echo started; while :; do sleep 1; done`, os.Args[1])
		target.Stdout = os.Stdout
		target.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		fmt.Println(target.Run())
	case "parent":
		_, err := startDebugger(os.Args[1], func(line string) { fmt.Println(line) })
		fmt.Println(err)
		time.Sleep(testenv.Timeout)
	default:
		os.Exit(m.Run())
	}
}

func startDebugger(folder string, output func(string)) (*process.Process, error) {
	return process.Start(process.Command{Args: []string{os.Args[0], folder}, Env: append(os.Environ(), roleVariable+"=debugger"), Folder: folder, Output: output})
}

func TestStopEndsAllThatACommandHasStarted(t *testing.T) {
	folder, lines := t.TempDir(), make(chan string, 10)
	running, err := startDebugger(folder, func(line string) { lines <- line })
	require.NoError(t, err)
	require.Equal(t, "started", <-lines)
	assert.Error(t, running.Stop(10*time.Millisecond))
	testenv.Until(t, "nothing is left", func() bool { return len(testenv.Processes(t, folder)) == 0 })
	assert.DirExists(t, folder)
}

func TestNothingOutlivesAParentThatIsKilled(t *testing.T) {
	folder := t.TempDir()
	cmd := exec.Command(os.Args[0], folder)
	cmd.Env = append(os.Environ(), roleVariable+"=parent")
	parent := testenv.Start(t, cmd)
	parent.AwaitOutput("started")
	require.NoError(t, syscall.Kill(parent.PID(), syscall.SIGKILL))
	testenv.Until(t, "nothing is left", func() bool { return len(testenv.Processes(t, folder)) == 0 })
	assert.NoDirExists(t, folder)
}

func TestAProgramUnderAShellGetsToShutDown(t *testing.T) {
	lines := make(chan string, 10)
	script := `sh -c 'trap "sleep 0.2; echo done; exit" TERM; echo started; while :; do sleep 0.05; done' 2>/dev/null; true`
	running, err := process.Start(process.Command{Args: []string{"sh", "-c", script}, Output: func(line string) { lines <- line }})
	require.NoError(t, err)
	require.Equal(t, "started", <-lines)
	assert.Error(t, running.Stop(testenv.Timeout))
	require.Len(t, lines, 1)
	assert.Equal(t, "done", <-lines)
}

func TestTheTailKeepsTheCauseOfAPanic(t *testing.T) {
	var tail process.Tail
	assert.Equal(t, "it printed nothing", tail.String())
	for i := range 20 {
		tail.Add(fmt.Sprint("line ", i))
	}
	assert.True(t, strings.HasSuffix(tail.String(), "line 18\n    line 19"))
	tail.Add("panic: no map")
	for range 50 {
		tail.Add("a frame")
	}
	assert.Contains(t, tail.String(), "output:\n    panic: no map")
}
