package usage

import (
	"maps"
	"slices"
	"time"

	"github.com/crdlink/crdlink/controllers/stages/internal/language"
	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
)

type totalKey struct{ container, resource string }

// total is usage times seconds. rate has held since at.
type total struct {
	sum, rate float64
	at        time.Time
}

func (t *total) advance(now time.Time, rate float64) {
	t.sum += t.rate * now.Sub(t.at).Seconds()
	t.rate = rate
	t.at = now
}

// CumulativeUsage implements language.Meter. A total starts at its first reading.
func (m *Meter) CumulativeUsage(subject language.Subject, resource string) float64 {
	m.counting.Lock()
	defer m.counting.Unlock()
	if subject.Pod != nil {
		m.tables.Lock()
		p := m.pods[subject.Pod.GetUID()]
		m.tables.Unlock()
		return m.read(p, objects.String(subject.Container, "name"), resource)
	}

	m.tables.Lock()
	n := m.nodes[subject.Node.GetName()]
	var pods []*pod
	if n != nil {
		pods = slices.Collect(maps.Values(n.pods))
	}
	m.tables.Unlock()
	if n == nil {
		return 0
	}
	sum := 0.0
	for _, p := range pods {
		sum += m.read(p, "", resource)
	}
	m.tables.Lock()
	defer m.tables.Unlock()
	if _, counted := n.base[resource]; !counted {
		n.base = withEntry(n.base, resource, -sum)
	}
	return n.base[resource] + sum
}

func withEntry[K comparable, V any](entries map[K]V, key K, value V) map[K]V {
	if entries == nil {
		entries = map[K]V{}
	}
	entries[key] = value
	return entries
}

// read returns the total of a container, or of all. It charges the time since the last change at the present usage, which may depend on the time.
func (m *Meter) read(p *pod, container, resource string) (sum float64) {
	if p == nil {
		return 0
	}
	m.eachTotal(p, container, resource, func(one *total, rate float64) {
		one.rate = rate
		one.advance(m.now(), rate)
		sum += one.sum
	})
	return sum
}

// settle charges the time up to a change at the usage from before it.
func (m *Meter) settle(p *pod) {
	m.counting.Lock()
	defer m.counting.Unlock()
	m.tables.Lock()
	resources := map[string]bool{}
	for key := range p.totals {
		resources[key.resource] = true
	}
	if n := m.nodes[p.latest.NodeName]; n != nil {
		for resource := range n.base {
			resources[resource] = true
		}
	}
	m.tables.Unlock()
	for resource := range resources {
		m.eachTotal(p, "", resource, func(one *total, rate float64) { one.advance(m.now(), rate) })
	}
}

// eachTotal starts those that the pod lacks, and gives each with its container's usage now.
func (m *Meter) eachTotal(p *pod, only, resource string, visit func(one *total, rate float64)) {
	m.tables.Lock()
	latest := p.latest
	m.tables.Unlock()
	for _, node := range m.playedNodes(latest.NodeName) {
		subject := language.Subject{Node: node.Unpack(), Pod: latest.Unpack()}
		for _, container := range language.Containers(subject.Pod) {
			subject.Container = objects.Map(container)
			key := totalKey{objects.String(container, "name"), resource}
			if only != "" && key.container != only {
				continue
			}
			rate := m.usageOfContainer(subject, resource)
			if one := p.totals[key]; one != nil {
				visit(one, rate)
				continue
			}
			m.tables.Lock()
			p.totals = withEntry(p.totals, key, &total{rate: rate, at: m.now()})
			m.tables.Unlock()
		}
	}
}
