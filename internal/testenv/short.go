package testenv

import "testing"

// SkipIfShort keeps a test out of `make test-short`. Asking for a cluster or a pinned tool does so too.
func SkipIfShort(t testing.TB, why string) {
	t.Helper()
	if testing.Short() {
		t.Skip("skipped by -short: " + why)
	}
}
