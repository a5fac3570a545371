package host

import (
	"strings"
	"sync"
	"time"
)

// panics holds those that a process has survived. controller-runtime recovers from one in Reconcile or in a webhook,
// and its probes go on passing. They count as refusals do, except that nothing but a restart mends them.
type panics struct {
	mu   sync.Mutex
	last complaint
}

// panicText is how Kubernetes' libraries log one.
const panicText = "Observed a panic"

// note reports whether a line of output tells of one.
func (p *panics) note(line string) bool {
	if !strings.Contains(line, panicText) {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.last = complaint{count: p.last.count + 1, at: time.Now()}
	return true
}

func (p *panics) standing() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.last.counts()
}
