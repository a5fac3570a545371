package testenv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/crdlink/crdlink/internal/sandbox"
)

// Sandbox starts a cluster for this test alone. The test fails if a component
// dies. Prefer PackageSandbox, unless the test disturbs the whole cluster.
func Sandbox(t testing.TB, opts sandbox.Options) *sandbox.Cluster {
	t.Helper()
	SkipIfShort(t, "needs a cluster")
	cluster, err := start(opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := stop(cluster); err != nil {
			t.Error(err)
		}
	})
	return cluster
}

// PackageSandbox is one cluster for all the tests of a package. It starts on
// first use, so a run of tests that need none pays nothing.
//
//	var shared testenv.PackageSandbox
//
//	func TestMain(m *testing.M) { os.Exit(shared.Run(m)) }
//
//	func TestSomething(t *testing.T) { cluster := shared.Cluster(t) }
type PackageSandbox struct {
	Options sandbox.Options

	once    sync.Once
	cluster *sandbox.Cluster
	err     error
}

// Cluster returns the shared cluster, or fails the test if it is not running.
func (s *PackageSandbox) Cluster(t testing.TB) *sandbox.Cluster {
	t.Helper()
	SkipIfShort(t, "needs a cluster")
	s.once.Do(func() { s.cluster, s.err = start(s.Options) })
	if s.err != nil {
		t.Fatal(s.err)
	}
	if err := s.cluster.Err(); err != nil {
		t.Fatal(err)
	}
	return s.cluster
}

// Run runs the tests, stops the cluster and returns the status for os.Exit.
func (s *PackageSandbox) Run(m *testing.M) int {
	status := m.Run()
	if s.cluster == nil {
		return status
	}
	if err := stop(s.cluster); err != nil {
		fmt.Fprintln(os.Stderr, "shared sandbox:", err)
		return cmp.Or(status, 1)
	}
	return status
}

// controlPlaneEnv names a folder with another control plane than the pinned one.
const controlPlaneEnv = "CRDLINK_TEST_CONTROL_PLANE"

func start(opts sandbox.Options) (*sandbox.Cluster, error) {
	opts.BinDir = cmp.Or(opts.BinDir, os.Getenv(controlPlaneEnv), toolsDir())
	return sandbox.Start(context.Background(), opts)
}

func stop(cluster *sandbox.Cluster) error {
	return errors.Join(cluster.Stop(), cluster.Err())
}
