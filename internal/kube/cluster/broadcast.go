package cluster

import (
	"context"
	"sync"
)

// Broadcast tells any number of listeners of a change. The zero value has none.
type Broadcast struct {
	mu        sync.Mutex
	listeners map[*func()]struct{}
}

// Listen has changed, which must not block, called at each notification until ctx ends.
func (b *Broadcast) Listen(ctx context.Context, changed func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.listeners == nil {
		b.listeners = map[*func()]struct{}{}
	}
	b.listeners[&changed] = struct{}{}
	context.AfterFunc(ctx, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.listeners, &changed)
	})
}

// Notify calls every listener.
func (b *Broadcast) Notify() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for changed := range b.listeners {
		(*changed)()
	}
}
