package row

import (
	"fmt"
	"slices"

	"github.com/crdlink/crdlink/internal/link/readiness"
)

// ChangeLog turns a row's states into a log with one line for each change.
type ChangeLog struct {
	told  map[string]string
	ready bool
}

// Lines returns what is new in state.
func (c *ChangeLog) Lines(state State) []string {
	var lines []string
	told := make(map[string]string, len(state.Items))
	for _, item := range state.Items {
		key := item.Ref.Group + " " + item.Subject
		line, before := item.String(), c.told[key]
		// Whatever holds an object back has a line of its own.
		if item.Transient || item.Message == notApplied {
			line = before
		}
		told[key] = line
		if line != before {
			lines = append(lines, line)
		}
	}
	// While the row reads anew, items drop out that have not changed.
	settled := state.Settled()
	for subject, line := range c.told {
		if _, present := told[subject]; !present && !settled {
			told[subject] = line
		}
	}
	ready := state.Verdict() == readiness.Ready
	if ready && !c.ready {
		lines = append(lines, "Ready: "+state.Summary())
	}
	stillReady := c.ready && len(lines) == 0 && !settled
	c.told = told
	c.ready = ready || stillReady
	return lines
}

// Summary counts what a row holds, as in "3 objects, 1 pod".
func (s State) Summary() string {
	objects := len(slices.DeleteFunc(slices.Clone(s.Items), func(item Item) bool { return item.Ref.Name == "" || item.linked }))
	active := 0
	for _, pod := range s.Pods {
		if pod.Active() {
			active++
		}
	}
	if objects+active == 0 && len(s.Items) > 0 {
		return count(len(s.Items), "kind")
	}
	return count(objects, "object") + ", " + count(active, "pod")
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
