// Package poll waits in tests. It is apart from testenv for the packages that testenv itself imports.
package poll

import (
	"testing"
	"time"
)

// Timeout bounds every wait of a test. It is generous, since only a failing test spends it.
const Timeout = 90 * time.Second

// Until waits for a condition, in the test's own goroutine so that the condition may fail the test.
func Until(t testing.TB, what string, holds func() bool) {
	t.Helper()
	deadline := time.Now().Add(Timeout)
	for pause := 5 * time.Millisecond; !holds(); pause = min(2*pause, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
		<-time.After(pause)
	}
}
