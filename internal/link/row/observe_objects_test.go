package row

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/crdlink/crdlink/internal/kube/cluster"
)

func TestAnObjectIsReadOnlyIfItsWatchCannotTell(t *testing.T) {
	listed := func(object, list string, restarted bool) cluster.Change {
		return cluster.Change{Lookup: cluster.Lookup[string]{Item: object, Found: object != "", Version: list}, Restarted: restarted}
	}
	for _, c := range []struct {
		name         string
		change       cluster.Change
		read, exists bool
	}{
		{"the list has the same version", listed("50", "60", true), false, true},
		{"the list has a later version", listed("55", "60", true), true, true},
		{"the list lacks it", listed("", "60", true), false, false},
		{"a running watch has yet to see it", listed("", "40", false), false, true},
		{"a restored cluster lacks it", listed("", "40", true), true, true},
		{"a restored cluster has an earlier version", listed("30", "40", true), true, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			lookup, read := weigh(observation{version: "50"}, c.change)
			assert.Equal(t, c.read, read)
			assert.Equal(t, c.exists, lookup.Found)
		})
	}
}
