// Package addresses hands out pod addresses.
package addresses

import (
	"net/netip"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// Allocator records which pod holds which address. The zero value is ready, and safe for concurrent use.
type Allocator struct {
	// Overflowed, if set, is called once for each range that runs out. Counting then goes on past its end.
	Overflowed func(netip.Prefix)

	mu      sync.Mutex
	holders map[netip.Addr]types.UID
	held    map[types.UID][]netip.Addr
	pools   map[netip.Prefix]*pool
}

type pool struct {
	last       netip.Addr
	freed      []netip.Addr
	overflowed bool
}

// Assign returns a pod's address of the range's family, taking one from the range if it has none.
func (a *Allocator) Assign(pod types.UID, from netip.Prefix) netip.Addr {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, address := range a.held[pod] {
		if address.Is4() == from.Addr().Is4() {
			return address
		}
	}
	if a.pools[from] == nil {
		if a.pools == nil {
			a.pools = map[netip.Prefix]*pool{}
		}
		a.pools[from] = &pool{last: from.Addr()}
	}
	p := a.pools[from]
	address := p.next()
	for a.holders[address] != "" {
		address = p.next()
	}
	if !from.Contains(address) && !p.overflowed && a.Overflowed != nil {
		p.overflowed = true
		a.Overflowed(from)
	}
	a.hold(pod, address)
	return address
}

func (p *pool) next() netip.Addr {
	if n := len(p.freed); n > 0 {
		address := p.freed[n-1]
		p.freed = p.freed[:n-1]
		return address
	}
	p.last = p.last.Next()
	return p.last
}

// Reserve notes an address that a pod was seen with.
func (a *Allocator) Reserve(pod types.UID, address netip.Addr) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.holders[address] == "" {
		a.hold(pod, address)
	}
}

func (a *Allocator) hold(pod types.UID, address netip.Addr) {
	if !address.IsValid() {
		return
	}
	if a.holders == nil {
		a.holders = map[netip.Addr]types.UID{}
		a.held = map[types.UID][]netip.Addr{}
	}
	a.holders[address] = pod
	// The latest comes first, so that an address in the pod's status wins over one that was never written.
	a.held[pod] = slices.Insert(a.held[pod], 0, address)
}

// Release frees a pod's addresses.
func (a *Allocator) Release(pod types.UID) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, address := range a.held[pod] {
		delete(a.holders, address)
		for from, p := range a.pools {
			if from.Addr().Less(address) && !p.last.Less(address) {
				p.freed = append(p.freed, address)
			}
		}
	}
	delete(a.held, pod)
}
