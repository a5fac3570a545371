package testenv

import (
	"os/exec"
	"strconv"
	"strings"
	"testing"
)

// Processes returns, by pid, the command lines that contain every one of texts.
// Given a test's own temporary folder, it finds what that test has left running.
func Processes(t testing.TB, texts ...string) map[int]string {
	t.Helper()
	out, err := exec.Command("ps", "-A", "-ww", "-o", "pid=", "-o", "args=").Output()
	if err != nil {
		t.Errorf("listing processes with ps: %v", err)
	}
	found := map[int]string{}
	for line := range strings.Lines(string(out)) {
		field, args, _ := strings.Cut(strings.TrimSpace(line), " ")
		if pid, err := strconv.Atoi(field); err == nil && containsAll(args, texts) {
			found[pid] = args
		}
	}
	return found
}
