package entrypoint

import (
	"regexp"
	"sync"
)

// maxLine is how much of a line is examined.
const maxLine = 4096

// The listener prints these after a time stamp.
var (
	jobStarted = regexp.MustCompile(`^[^A-Y]*Running job: `)
	jobEnded   = regexp.MustCompile(`^[^A-Y]*Job .* completed with result: `)
)

// jobTracker learns from the listener's output whether a job is running.
type jobTracker struct {
	line []byte

	mu      sync.Mutex
	running bool
	done    chan struct{}
}

func newJobTracker() *jobTracker {
	t := &jobTracker{done: make(chan struct{})}
	close(t.done)
	return t
}

func (t *jobTracker) Write(output []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, b := range output {
		if b != '\n' {
			t.line = append(t.line[:min(len(t.line), maxLine)], b)
			continue
		}
		if !t.running && jobStarted.Match(t.line) {
			t.running = true
			t.done = make(chan struct{})
		} else if t.running && jobEnded.Match(t.line) {
			t.running = false
			close(t.done)
		}
		t.line = t.line[:0]
	}
	return len(output), nil
}

// idle is closed once the job that is running now, if any, has ended.
func (t *jobTracker) idle() <-chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.done
}
