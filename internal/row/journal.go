package row

import (
	"fmt"
	"slices"

	"github.com/crdlink/crdlink/internal/readiness"
)

// Journal turns a row's states into a log with one line for each change.
type Journal struct {
	told  map[string]string
	ready bool
}

// Lines returns what is new in state.
func (j *Journal) Lines(state State) []string {
	var lines []string
	told := make(map[string]string, len(state.Items))
	for _, item := range state.Items {
		key := item.Ref.Group + " " + item.Subject
		line, before := item.String(), j.told[key]
		// Whatever holds an object back has a line of its own.
		if item.Fleeting || item.Message == notApplied {
			line = before
		}
		if told[key] = line; line != before {
			lines = append(lines, line)
		}
	}
	// While the row reads anew, items drop out that have not changed.
	settled := state.Settled()
	for subject, line := range j.told {
		if _, present := told[subject]; !present && !settled {
			told[subject] = line
		}
	}
	ready := state.Verdict() == readiness.Ready
	if ready && !j.ready {
		lines = append(lines, "Ready: "+state.Census())
	}
	j.told, j.ready = told, ready || j.ready && len(lines) == 0 && !settled
	return lines
}

// Census counts what a row holds, as in "3 objects, 1 pod".
func (s State) Census() string {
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
