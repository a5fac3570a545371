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

// History records the transitions of containers, which serve as their logs. The zero value is ready, and safe for
// concurrent use.
type History struct {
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
	run            int
	ended, waiting bool
}

type line struct {
	number, run int
	at          time.Time
	text        string
}

// Record notes what has changed in a pod's containers.
func (h *History) Record(pod *objects.Object, now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	uid := pod.GetUID()
	record := h.pods[uid]
	if record == nil {
		if h.pods == nil {
			h.pods = map[types.UID]*podRecord{}
		}
		record = &podRecord{}
		h.pods[uid] = record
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
	h.notify(uid)
}

// Forget drops a deleted pod.
func (h *History) Forget(pod types.UID) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.pods, pod)
	h.notify(pod)
}

func (h *History) notify(pod types.UID) {
	if changed, ok := h.waiting[pod]; ok {
		close(changed)
		delete(h.waiting, pod)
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
	running := objects.Map(status, "state", "running") != nil
	terminated := objects.Map(status, "state", "terminated") != nil
	id := objects.String(status, "containerID")
	if c.id != "" && id != "" && id != c.id || c.ended && running {
		c.run++
	}
	c.id = id
	c.waiting = !running && !terminated
	c.ended = terminated || c.waiting && (id != "" || objects.Map(status, "lastState", "terminated") != nil)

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
	// version is the pod's, or "" when the pod is not in the history.
	version string
	changed <-chan struct{}
}

func (h *History) view(pod types.UID, container string) view {
	h.mu.Lock()
	defer h.mu.Unlock()
	record := h.pods[pod]
	if record == nil {
		return view{}
	}
	if h.waiting[pod] == nil {
		if h.waiting == nil {
			h.waiting = map[types.UID]chan struct{}{}
		}
		h.waiting[pod] = make(chan struct{})
	}
	v := view{version: record.version, changed: h.waiting[pod]}
	if found := record.container(container); found != nil {
		v.containerRecord = *found
		v.lines = slices.Clone(found.lines)
	}
	return v
}
