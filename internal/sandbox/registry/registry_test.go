package registry

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/testenv/poll"
)

// layer is the digest of the one blob in the fixture.
const layer = "sha256:e28d98ac666afd34f089b971a663264d54d67a60ddc82996d48d8f3c204eb75f"

func TestTheNodeGetsWhatIsInTheFirstFormatOfTheCache(t *testing.T) {
	r, err := New(Options{Dir: t.TempDir(), Cache: filepath.Join("testdata", "images-v1"), Offline: true, Log: io.Discard})
	require.NoError(t, err)
	for path, want := range map[string]string{
		"/v2/team/app/manifests/1?ns=example.invalid":          `{"schemaVersion":2}`,
		"/v2/team/app/blobs/" + layer + "?ns=example.invalid":  "a layer",
		"/v2/team/app/manifests/2?ns=example.invalid":          "the sandbox is offline",
		"/v2/team/app/manifests/1?ns=other.invalid":            "the sandbox is offline",
		"/v2/team/app/blobs/sha256:..%5C..?ns=example.invalid": "could not parse",
		"/v2/team/app/manifests/1?ns=localhost:1":              "does not reach the host's loopback",
		"/v2/team/app/manifests/1?ns=registry.localhost:1":     "does not reach the host's loopback",
		"/v2/team/app/blobs/" + layer + "?ns=127.0.0.2:1":      "does not reach the host's loopback",
	} {
		answer := httptest.NewRecorder()
		r.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, path, nil))
		assert.Contains(t, answer.Body.String(), want, path)
	}
}

func TestThePauseProgramSleepsAndLeavesItsOrphansToTheKernel(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it is a program for Linux")
	}
	program, err := pauseProgram(runtime.GOARCH)
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "pause")
	require.NoError(t, os.WriteFile(path, program, 0o700))
	cmd := exec.CommandContext(t.Context(), path)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	poll.Until(t, "it sleeps, and ignores SIGCHLD", func() bool {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
		ignored := regexp.MustCompile(`SigIgn:\t\w{11}[13579bdf]\w{4}\n`)
		return strings.Contains(string(status), "S (sleeping)") && ignored.Match(status)
	})
}
