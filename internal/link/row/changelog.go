package row

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/link/readiness"
)

// ChangeLog turns a row's states into a log with one line for each change.
type ChangeLog struct {
	// told holds the last line about each item, and parts those of the last state.
	told  map[itemKey]string
	parts sets.Set[*part]
	// absent holds the items that have dropped out while the row reads anew.
	absent sets.Set[itemKey]
	ready  bool
	// untold counts the objects that were ready at once, and have had no line.
	untold int
}

type itemKey struct{ group, subject string }

func (i Item) key() itemKey { return itemKey{i.Ref.Group, i.Subject} }

// Lines returns what is new in state.
func (c *ChangeLog) Lines(state State) []string {
	if c.told == nil {
		c.told = map[itemKey]string{}
		c.absent = sets.New[itemKey]()
	}
	before := c.parts
	c.parts = sets.New(state.parts...)
	for gone := range before.Difference(c.parts) {
		for _, item := range gone.items {
			c.absent.Insert(item.key())
		}
	}
	var lines []string
	for _, p := range state.parts {
		if !before.Has(p) {
			lines = append(lines, c.tell(p.items)...)
		}
	}
	settled := state.Settled()
	if settled {
		for key := range c.absent {
			delete(c.told, key)
		}
		c.absent = sets.New[itemKey]()
	}
	ready := state.Verdict() == readiness.Ready
	if settled && state.Applied && c.untold > 0 {
		if !ready {
			lines = append(lines, count(c.untold, "object")+" needed no wait")
		}
		c.untold = 0
	}
	if ready && !c.ready {
		lines = append(lines, "Ready: "+state.Summary())
	}
	stillReady := c.ready && len(lines) == 0 && !settled
	c.ready = ready || stillReady
	return lines
}

func (c *ChangeLog) tell(items []Item) []string {
	var lines []string
	for _, item := range items {
		c.absent.Delete(item.key())
		// Whatever holds an object back has a line of its own.
		if item.Transient || item.Message == notApplied {
			continue
		}
		line := item.String()
		switch before, known := c.told[item.key()]; {
		case !known && item.plain && item.Verdict == readiness.Ready:
			c.untold++
		case line != before:
			lines = append(lines, line)
		}
		c.told[item.key()] = line
	}
	return lines
}

// Summary counts what a row holds, as in "3 objects, 1 pod".
func (s State) Summary() string {
	items := s.Items()
	var objects, processes, active int
	for _, item := range items {
		if item.Process {
			processes++
		} else if item.Ref.Name != "" && !item.linked {
			objects++
		}
	}
	for _, pod := range s.Pods {
		if pod.Active() {
			active++
		}
	}
	counts := count(objects, "object") + ", " + count(active, "pod")
	switch {
	case processes > 0 && objects == 0:
		return count(processes, "process")
	case processes > 0:
		return counts + ", " + count(processes, "process")
	case objects+active == 0 && len(items) > 0:
		return count(len(items), "kind")
	}
	return counts
}

func count(n int, noun string) string {
	switch {
	case n == 1:
	case strings.HasSuffix(noun, "s"):
		noun += "es"
	default:
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
