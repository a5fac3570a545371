package usage

import (
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/controllers/stages/internal/language"
	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
)

type totalKey struct{ container, resource string }

// total is usage times seconds. rate has held since at.
type total struct {
	sum, rate float64
	at        time.Time
}

func (t *total) advance(now time.Time) {
	t.sum += t.rate * now.Sub(t.at).Seconds()
	t.at = now
}

// CumulativeUsage implements language.Meter. A total starts at its first reading. The time since the last
// change is charged at the present usage, which may depend on the time.
func (m *Meter) CumulativeUsage(subject language.Subject, resource string) (sum float64) {
	container := objects.String(subject.Container, "name")
	for _, p := range m.podsOf(subject) {
		m.updateRates(p, container, resource)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, p := range m.podsOfLocked(subject) {
		for key, one := range p.totals {
			if key.resource == resource && (container == "" || key.container == container) {
				one.advance(m.now())
				sum += one.sum
			}
		}
	}
	n := m.nodes[subject.Node.GetName()]
	if subject.Pod != nil || n == nil {
		return sum
	}
	if _, counted := n.base[resource]; !counted {
		n.base = withEntry(n.base, resource, -sum)
	}
	return n.base[resource] + sum
}

func (m *Meter) podsOf(subject language.Subject) []*pod {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.podsOfLocked(subject)
}

func (m *Meter) podsOfLocked(subject language.Subject) []*pod {
	n := m.nodes[subject.Node.GetName()]
	switch {
	case n == nil:
	case subject.Pod == nil:
		return slices.Collect(maps.Values(n.pods))
	case n.pods[subject.Pod.GetUID()] != nil:
		return []*pod{n.pods[subject.Pod.GetUID()]}
	}
	return nil
}

func withEntry[K comparable, V any](entries map[K]V, key K, value V) map[K]V {
	if entries == nil {
		entries = map[K]V{}
	}
	entries[key] = value
	return entries
}

// settleLocked charges the time up to a change at the usage from before it. The new usage is worked out by updateStale.
func (m *Meter) settleLocked(p *pod) {
	p.changes++
	if p.totals == nil && m.nodes[p.latest.NodeName].base == nil {
		return
	}
	for _, one := range p.totals {
		one.advance(m.now())
	}
	m.stale = withEntry(m.stale, p, true)
	m.staled.Notify()
}

// Run works out new usages, away from the watches, until ctx ends.
func (m *Meter) Run(ctx context.Context) {
	for m.staled.Wait(ctx) {
		m.updateStale()
	}
}

func (m *Meter) updateStale() {
	m.mu.Lock()
	counted := map[*pod]sets.Set[string]{}
	for p := range m.stale {
		counted[p] = sets.KeySet(m.nodes[p.latest.NodeName].base)
		for key := range p.totals {
			counted[p].Insert(key.resource)
		}
	}
	m.stale = nil
	m.mu.Unlock()
	for p, resources := range counted {
		for resource := range resources {
			m.updateRates(p, "", resource)
		}
	}
}

// updateRates does so for one container, or for all, and starts the totals that the pod lacks.
func (m *Meter) updateRates(p *pod, only, resource string) {
	m.mu.Lock()
	latest, changes := p.latest, p.changes
	m.mu.Unlock()
	rates := map[totalKey]float64{}
	for _, node := range m.playedNodes(latest.NodeName) {
		subject := language.Subject{Node: node.Unpack(), Pod: latest.Unpack()}
		for _, container := range language.Containers(subject.Pod) {
			subject.Container = objects.Map(container)
			if name := objects.String(container, "name"); only == "" || name == only {
				rates[totalKey{name, resource}] = m.usageOfContainer(subject, resource)
			}
		}
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	if p.changes != changes {
		return
	}
	for key, rate := range rates {
		if p.totals[key] == nil {
			p.totals = withEntry(p.totals, key, &total{at: m.now()})
		}
		p.totals[key].rate = rate
	}
}
