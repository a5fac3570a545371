// Package addresses hands out pod addresses.
package addresses

import (
	"net/netip"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// Book records which pod holds which address. The zero value is ready, and safe for concurrent use.
type Book struct {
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
func (b *Book) Assign(pod types.UID, from netip.Prefix) netip.Addr {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, address := range b.held[pod] {
		if address.Is4() == from.Addr().Is4() {
			return address
		}
	}
	if b.pools[from] == nil {
		if b.pools == nil {
			b.pools = map[netip.Prefix]*pool{}
		}
		b.pools[from] = &pool{last: from.Addr()}
	}
	p := b.pools[from]
	address := p.next()
	for b.holders[address] != "" {
		address = p.next()
	}
	if !from.Contains(address) && !p.overflowed && b.Overflowed != nil {
		p.overflowed = true
		b.Overflowed(from)
	}
	b.hold(pod, address)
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
func (b *Book) Reserve(pod types.UID, address netip.Addr) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.holders[address] == "" {
		b.hold(pod, address)
	}
}

func (b *Book) hold(pod types.UID, address netip.Addr) {
	if !address.IsValid() {
		return
	}
	if b.holders == nil {
		b.holders, b.held = map[netip.Addr]types.UID{}, map[types.UID][]netip.Addr{}
	}
	b.holders[address] = pod
	// The latest comes first, so that an address in the pod's status wins over one that was never written.
	b.held[pod] = slices.Insert(b.held[pod], 0, address)
}

// Release frees a pod's addresses.
func (b *Book) Release(pod types.UID) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, address := range b.held[pod] {
		delete(b.holders, address)
		for from, p := range b.pools {
			if from.Addr().Less(address) && !p.last.Less(address) {
				p.freed = append(p.freed, address)
			}
		}
	}
	delete(b.held, pod)
}
