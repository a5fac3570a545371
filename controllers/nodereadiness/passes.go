package nodereadiness

import (
	"maps"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/event"
)

// passes is what the rule reconciler knows of the node reconciler's work.
type passes struct {
	// failed is told when a pass fails, as no watch shows that.
	failed chan event.GenericEvent

	mu      sync.Mutex
	running sets.Set[chan struct{}]
	errors  map[string]error
}

func newPasses() *passes {
	return &passes{failed: make(chan event.GenericEvent, 1), running: sets.New[chan struct{}](), errors: map[string]error{}}
}

func (p *passes) begin() (end func()) {
	done := make(chan struct{})
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running.Insert(done)
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.running.Delete(done)
		close(done)
	}
}

// await waits out the passes that may have read older rules than its caller has. Unlike a lock, it holds up no new pass.
func (p *passes) await() {
	p.mu.Lock()
	running := p.running.Clone()
	p.mu.Unlock()
	for done := range running {
		<-done
	}
}

func (p *passes) record(node string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil {
		delete(p.errors, node)
		return
	}
	p.errors[node] = err
	select {
	case p.failed <- event.GenericEvent{Object: &corev1.Node{}}:
	default: // one is on its way
	}
}

// failures returns, by name, the error of each node whose last pass failed.
func (p *passes) failures() map[string]error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.errors)
}
