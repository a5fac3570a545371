package kubelet

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
)

// maxLines is how much of a container's history is kept.
const maxLines = 200

// Journal records the transitions of containers, which serve as their logs. The zero value is ready, and safe for
// concurrent use.
type Journal struct {
	mu   sync.Mutex
	pods map[types.UID]*podRecord
	// waiting holds a channel for each pod that has readers; it is closed when the pod changes.
	waiting map[types.UID]chan struct{}
}

type podRecord struct {
	version    string
	containers []*containerRecord
}

type containerRecord struct {
	name, id string
	lines    []line
	// run counts the container's restarts, and ended is set once the present run is over.
	run          int
	ended, idles bool
}

type line struct {
	number, run int
	at          time.Time
	text        string
}

// Record notes what has changed in a pod's containers.
func (j *Journal) Record(pod *objects.Object, now time.Time) {
	j.mu.Lock()
	defer j.mu.Unlock()
	uid := pod.GetUID()
	record := j.pods[uid]
	if record == nil {
		if j.pods == nil {
			j.pods = map[types.UID]*podRecord{}
		}
		record = &podRecord{}
		j.pods[uid] = record
	}
	record.version = pod.GetResourceVersion()
	stopping := objects.Field(pod.Object, "metadata", "deletionTimestamp") != nil
	for _, list := range statusLists {
		for _, status := range objects.List(pod.Object, "status", list) {
			name := objects.String(status, "name")
			container := record.container(name)
			if container == nil {
				container = &containerRecord{name: name}
				record.containers = append(record.containers, container)
			}
			container.note(objects.Map(status), stopping, now)
		}
	}
	j.wake(uid)
}

// Forget drops a deleted pod.
func (j *Journal) Forget(pod types.UID) {
	j.mu.Lock()
	defer j.mu.Unlock()
	delete(j.pods, pod)
	j.wake(pod)
}

func (j *Journal) wake(pod types.UID) {
	if changed, ok := j.waiting[pod]; ok {
		close(changed)
		delete(j.waiting, pod)
	}
}

func (p *podRecord) container(name string) *containerRecord {
	for _, container := range p.containers {
		if container.name == name {
			return container
		}
	}
	return nil
}

func (c *containerRecord) note(status map[string]any, stopping bool, now time.Time) {
	running, terminated := objects.Map(status, "state", "running") != nil, objects.Map(status, "state", "terminated") != nil
	id := objects.String(status, "containerID")
	if c.id != "" && id != "" && id != c.id || c.ended && running {
		c.run++
	}
	c.id, c.idles = id, !running && !terminated
	c.ended = terminated || c.idles && (id != "" || objects.Map(status, "lastState", "terminated") != nil)

	next := line{run: c.run, at: now, text: describe(status, stopping)}
	if n := len(c.lines); n > 0 {
		last := c.lines[n-1]
		if last.run == next.run && last.text == next.text {
			return
		}
		next.number = last.number + 1
	}
	c.lines = append(c.lines[max(len(c.lines)+1-maxLines, 0):], next)
}

func describe(status map[string]any, stopping bool) string {
	if exit := objects.Map(status, "state", "terminated"); exit != nil {
		return exited(exit)
	}
	switch {
	case objects.Map(status, "state", "running") == nil:
		text := "is waiting" + explanation(objects.Map(status, "state", "waiting"))
		if exit := objects.Map(status, "lastState", "terminated"); exit != nil {
			return exited(exit) + " and " + text
		}
		return text
	case stopping:
		return "is stopping"
	case status["ready"] == true:
		return "is running " + objects.String(status, "image") + " and is ready"
	default:
		return "is running " + objects.String(status, "image") + " and is not ready"
	}
}

func exited(state map[string]any) string {
	return fmt.Sprintf("exited with code %v%s", state["exitCode"], explanation(state))
}

// explanation gives a state's reason and message on one line.
func explanation(state map[string]any) string {
	text := strings.Trim(objects.String(state, "reason")+": "+objects.String(state, "message"), ": ")
	if text == "" {
		return ""
	}
	return " (" + strings.Join(strings.Fields(text), " ") + ")"
}

// view is a container's record at one moment.
type view struct {
	containerRecord
	// version is the pod's, or "" when the pod is not in the journal.
	version string
	changed <-chan struct{}
}

func (j *Journal) view(pod types.UID, container string) view {
	j.mu.Lock()
	defer j.mu.Unlock()
	record := j.pods[pod]
	if record == nil {
		return view{}
	}
	if j.waiting[pod] == nil {
		if j.waiting == nil {
			j.waiting = map[types.UID]chan struct{}{}
		}
		j.waiting[pod] = make(chan struct{})
	}
	v := view{version: record.version, changed: j.waiting[pod]}
	if found := record.container(container); found != nil {
		v.containerRecord = *found
		v.lines = slices.Clone(found.lines)
	}
	return v
}
