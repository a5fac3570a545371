package lifecycle

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
)

const (
	// simulated starts the message of each wait that is ours to end. Other waits were written by a user's Stage.
	simulated = "simulated: "
	// terminatedCode is the exit code of a process that SIGTERM ended.
	terminatedCode = 143
	maxBackOff     = 5 * time.Minute
)

type role int

const (
	regular role = iota
	initializer
	sidecar
)

// container is one container's status on its way to the next.
type container struct {
	*step
	script
	role                       role
	name, image, restartPolicy string
	// status is the pod's own map until set has copied it.
	status  map[string]any
	changed bool
}

func (c *container) set(key string, value any) {
	if !c.changed {
		c.changed = true
		own := map[string]any{"name": c.name, "image": c.image, "imageID": "", "ready": false, "restartCount": number(0)}
		maps.Copy(own, c.status)
		c.status = own
	}
	c.status[key] = value
}

func (c *container) state(name string) map[string]any { return objects.Map(c.status, "state", name) }
func (c *container) running() bool                    { return c.state("running") != nil }
func (c *container) ended() bool                      { return c.state("terminated") != nil }
func (c *container) succeeded() bool {
	return c.ended() && integer(c.state("terminated")["exitCode"]) == 0
}
func (c *container) ready() bool   { return c.status["ready"] == true }
func (c *container) restarts() int { return integer(c.status["restartCount"]) }
func (c *container) lastExit() map[string]any {
	return objects.Map(c.status, "lastState", "terminated")
}

func (c *container) imageChanged() bool {
	return cmp.Or(objects.String(c.status, "image"), c.image) != c.image
}

// initialized reports whether an init container or sidecar lets the next container start.
func (c *container) initialized() bool {
	if c.role == sidecar {
		return c.running() && c.status["started"] != false
	}
	return c.succeeded()
}

// advance takes a container whose turn has come as far as it can go now.
func (c *container) advance() {
	ours := c.pending || strings.HasPrefix(objects.String(c.state("waiting"), "message"), simulated)
	switch {
	case c.ended() && (c.role != sidecar || !c.pending):
		return
	case !c.running() && !ours && !c.imageChanged():
		return
	case c.problem != "":
		c.block("CreateContainerConfigError", c.problem)
		return
	case c.pullFails:
		c.block("ImagePullBackOff", fmt.Sprintf("Back-off pulling image %q, as %s asks", c.image, pullFailureKey))
		return
	case c.backingOff():
		return
	case !c.running() || c.imageChanged():
		c.start()
	}
	c.run()
}

func (c *container) restartsAfter(code int) bool {
	if c.role == initializer && code == 0 {
		return false
	}
	return c.restartPolicy == "Always" || c.restartPolicy == "OnFailure" && code != 0
}

// backingOff holds a crashed container back, unless what made it crash has changed.
func (c *container) backingOff() bool {
	last := c.lastExit()
	return objects.String(c.state("waiting"), "reason") == "CrashLoopBackOff" && !c.imageChanged() &&
		c.exits && c.exitCode == integer(last["exitCode"]) && !c.elapsed(last["finishedAt"], c.backOff())
}

func (c *container) backOff() time.Duration {
	return min(time.Second<<min(c.restarts(), 9), maxBackOff)
}

func (c *container) start() {
	c.stop(terminatedCode)
	c.retire()
	if c.lastExit() != nil {
		c.set("restartCount", number(c.restarts()+1))
	}
	id := sha256.Sum256([]byte(objects.String(c.pod, "metadata", "uid") + "/" + c.name + "/" + strconv.Itoa(c.restarts())))
	c.set("containerID", fmt.Sprintf("simulated://%x", id))
	c.set("image", c.image)
	c.set("imageID", imageID(c.image))
	c.enter("running", map[string]any{"startedAt": c.stamp})
}

// run moves a running container on: through its slow start, and then to readiness or its exit.
func (c *container) run() {
	switch {
	case c.startDelay > 0 && !c.elapsed(c.state("running")["startedAt"], c.startDelay):
		if c.ready() || c.status["started"] != false {
			c.setUp(false)
		}
	case c.exits || c.role == initializer:
		c.stop(c.exitCode)
		if c.restartsAfter(c.exitCode) {
			c.block("CrashLoopBackOff", fmt.Sprintf("back-off %s restarting container %s", c.backOff(), c.name))
		}
	case c.status["started"] == false:
		c.setUp(true)
	case c.role == regular && c.finishes:
		c.stop(0)
	}
}

func (c *container) setUp(up bool) {
	c.set("started", up)
	c.set("ready", up)
}

func (c *container) enter(state string, details map[string]any) {
	c.set("state", map[string]any{state: details})
	c.setUp(false)
}

// stop ends the container if it is running.
func (c *container) stop(code int) {
	if !c.running() {
		return
	}
	reason := "Error"
	if code == 0 {
		reason = "Completed"
	}
	c.enter("terminated", map[string]any{
		"exitCode": number(code), "reason": reason, "containerID": objects.String(c.status, "containerID"),
		"startedAt": cmp.Or(objects.String(c.state("running"), "startedAt"), c.stamp), "finishedAt": c.stamp,
	})
	c.set("ready", c.role == initializer && code == 0)
}

// retire makes a run that has ended the last one.
func (c *container) retire() {
	if c.ended() {
		c.set("lastState", c.status["state"])
	}
}

// block keeps the container from running, for a cause that was asked for.
func (c *container) block(reason, message string) {
	c.stop(terminatedCode)
	c.retire()
	c.wait(reason, simulated+message)
}

func (c *container) wait(reason, message string) {
	waiting := c.state("waiting")
	if objects.String(waiting, "reason") != reason || objects.String(waiting, "message") != message || c.imageChanged() {
		c.set("image", c.image)
		c.enter("waiting", map[string]any{"reason": reason, "message": message})
	}
}

// imageID keeps the digest of an image that names one, and otherwise derives one from its name.
func imageID(image string) string {
	repository, digest, pinned := strings.Cut(image, "@")
	if colon := strings.LastIndexByte(repository, ':'); colon > strings.LastIndexByte(repository, '/') {
		repository = repository[:colon]
	}
	if pinned {
		return repository + "@" + digest
	}
	return fmt.Sprintf("%s@sha256:%x", repository, sha256.Sum256([]byte(image)))
}

func number(n int) json.Number { return json.Number(strconv.Itoa(n)) }

func integer(value any) int {
	text, _ := value.(json.Number)
	if text == "" {
		return 0
	}
	n, _ := strconv.Atoi(string(text))
	return n
}
