package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/gofrs/flock"
)

// builds maps a command's name to its func() error, which builds at most once.
var builds sync.Map

// Binary builds cmd/NAME into bin/, once per test process, and returns its path.
// `go test` does not see these sources change: run `make build` first, or pass -count=1.
func Binary(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(Root(), "bin", name)
	once, _ := builds.LoadOrStore(name, sync.OnceValue(func() error { return build(name, path) }))
	if err := once.(func() error)(); err != nil {
		t.Fatalf("building %s: %v", name, err)
	}
	// Go's test cache notes each file that a test looks at, so a rebuilt program runs the test again.
	if _, err := os.Stat(path); err != nil {
		t.Fatal(err)
	}
	return path
}

func build(name, path string) error {
	// Linking on the same file system lets Go move the result into place, so
	// that tests in other processes never run half a file.
	work := filepath.Join(Root(), ".tools", "build")
	if err := os.MkdirAll(work, 0o755); err != nil {
		return err
	}
	// Test processes take turns, and all but the first find the binary current.
	lock := flock.New(filepath.Join(work, name+".lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()

	// A version stamp would make every commit or edited document a reason to link again.
	cmd := exec.Command("go", "build", "-buildvcs=false", "-o", path, "./cmd/"+name)
	cmd.Dir = Root()
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOTMPDIR="+work)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	return nil
}
