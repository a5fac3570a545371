// Package usage works out what simulated containers use, and serves that as Metrics and as metrics.k8s.io.
// Nothing is worked out, and no total is kept, until somebody asks.
package usage

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/controllers/stages/internal/language"
	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
	"github.com/crdlink/crdlink/controllers/stages/internal/rules"
	"github.com/crdlink/crdlink/internal/kube/cluster"
)

// Meter is told of pods and nodes, and is safe for concurrent use.
type Meter struct {
	// failed hears once of each expression that fails on a pod.
	failed func(pod *objects.Object, cause error)
	now    func() time.Time

	// mu is never held during an evaluation, so a slow expression does not hold up the watches.
	mu    sync.Mutex
	rules rules.Set
	nodes map[string]*node
	pods  map[types.UID]*pod
	// stale holds the pods whose totals have the usage from before a change.
	stale  map[*pod]bool
	staled cluster.Signal
}

type node struct {
	// latest is nil unless the node exists and is played.
	latest  *objects.Packed
	pods    map[types.UID]*pod
	started int
	// base holds, for each resource whose total was read, what to add to that of the node's present pods.
	base map[string]float64
}

type pod struct {
	latest *objects.Packed
	// changes counts those of the pod and of the rules.
	changes int
	totals  map[totalKey]*total
	// reported holds the expressions that have failed on it.
	reported map[*language.Measure]bool
}

// NewMeter returns one that knows nothing yet.
func NewMeter(failed func(pod *objects.Object, cause error)) *Meter {
	return &Meter{failed: failed, now: time.Now, staled: cluster.NewSignal(), nodes: map[string]*node{}, pods: map[types.UID]*pod{}}
}

// Rules returns those that are in force.
func (m *Meter) Rules() rules.Set {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.rules
}

// SetRules replaces them. The totals go with the last Metric, since nothing else can read them.
func (m *Meter) SetRules(set rules.Set) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.rules = set
	hasMetric := slices.ContainsFunc(set, func(rule *rules.Rule) bool { return rule.Kind == rules.Metric })
	for _, n := range m.nodes {
		if !hasMetric {
			n.base = nil
		}
		for _, p := range n.pods {
			if !hasMetric {
				p.totals = nil
			}
			m.settleLocked(p)
		}
	}
}

func (m *Meter) nodeCalled(name string) *node {
	if m.nodes[name] == nil {
		m.nodes[name] = &node{pods: map[types.UID]*pod{}}
	}
	return m.nodes[name]
}

// SetNode takes nil for a node that has gone, or is not played.
func (m *Meter) SetNode(name string, latest *objects.Packed) {
	m.mu.Lock()
	defer m.mu.Unlock()
	n := m.nodeCalled(name)
	n.latest = latest
	if latest == nil {
		n.base = nil
	}
	m.dropIfUnused(name)
}

func (m *Meter) dropIfUnused(name string) {
	if n := m.nodes[name]; n.latest == nil && len(n.pods) == 0 {
		delete(m.nodes, name)
	}
}

// SetPod takes one that has a node.
func (m *Meter) SetPod(latest *objects.Packed) {
	m.mu.Lock()
	defer m.mu.Unlock()
	n := m.nodeCalled(latest.NodeName)
	p := m.pods[latest.UID]
	if p == nil {
		p = &pod{}
		m.pods[latest.UID] = p
		n.pods[latest.UID] = p
		n.started += int(latest.Get("spec.containers.#").Int())
	}
	p.latest = latest
	m.settleLocked(p)
}

// DeletePod leaves what it has used in its node's totals.
func (m *Meter) DeletePod(uid types.UID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	p := m.pods[uid]
	if p == nil {
		return
	}
	n := m.nodes[p.latest.NodeName]
	for key, one := range p.totals {
		if _, counted := n.base[key.resource]; counted {
			one.advance(m.now())
			n.base[key.resource] += one.sum
		}
	}
	delete(m.stale, p)
	delete(m.pods, uid)
	delete(n.pods, uid)
	m.dropIfUnused(p.latest.NodeName)
}

// StartedContainers implements language.Meter.
func (m *Meter) StartedContainers(name string) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	if n := m.nodes[name]; n != nil {
		return n.started
	}
	return 0
}

// Usage implements language.Meter.
func (m *Meter) Usage(subject language.Subject, resource string) (sum float64) {
	if subject.Container != nil {
		return m.usageOfContainer(subject, resource)
	}
	for _, part := range m.split(subject, language.OfContainer) {
		sum += m.usageOfContainer(part, resource)
	}
	return sum
}

func (m *Meter) usageOfContainer(subject language.Subject, resource string) float64 {
	name := objects.String(subject.Container, "name")
	if !isRunning(subject.Pod, name) {
		return 0
	}
	entry := m.Rules().Find(rules.ResourceUsage, subject.Pod.GetNamespace(), subject.Pod.GetName(), name)
	if entry == nil {
		entry = fromAnnotations()
	}
	amount := entry.Usage[resource]
	if amount.Expression == nil {
		return max(amount.Value, 0)
	}
	value, err := amount.Expression.Number(subject, nil)
	if err != nil && m.isFirstFailure(subject.Pod.GetUID(), amount.Expression) {
		m.failed(subject.Pod, fmt.Errorf("container %s uses no %s, since its expression failed: %w", name, resource, err))
	}
	return max(value, 0)
}

func (m *Meter) isFirstFailure(uid types.UID, expression *language.Measure) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	p := m.pods[uid]
	if p == nil || p.reported[expression] {
		return false
	}
	p.reported = withEntry(p.reported, expression, true)
	return true
}

func isRunning(pod *objects.Object, container string) bool {
	if phase := objects.String(pod.Object, "status", "phase"); phase == "Succeeded" || phase == "Failed" {
		return false
	}
	statuses := slices.Concat(objects.List(pod.Object, "status", "containerStatuses"), objects.List(pod.Object, "status", "initContainerStatuses"))
	return objects.Map(objects.Find(statuses, "name", container), "state", "running") != nil
}

// fromAnnotations is the entry for a container that no rule fits.
var fromAnnotations = sync.OnceValue(func() *rules.Entry {
	entry := &rules.Entry{Usage: map[string]rules.Amount{}}
	for resource, otherwise := range map[string]string{"cpu": "1m", "memory": "1Mi"} {
		key := "kwok.x-k8s.io/usage-" + resource
		expression, err := language.CompileUsage("the annotation "+key, fmt.Sprintf("Quantity(%[1]q in pod.metadata.annotations ? pod.metadata.annotations[%[1]q] : %q)", key, otherwise))
		if err != nil {
			panic(err) // the text is constant
		}
		entry.Usage[resource] = rules.Amount{Expression: expression}
	}
	return entry
})
