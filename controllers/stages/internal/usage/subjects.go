package usage

import (
	"cmp"
	"maps"
	"slices"

	"github.com/crdlink/crdlink/controllers/stages/internal/language"
	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
)

// playedNodes returns them in order of name. With a name, it is that one at most.
func (m *Meter) playedNodes(only string) (found []*objects.Packed) {
	m.mu.Lock()
	defer m.mu.Unlock()
	names := []string{only}
	if only == "" {
		names = slices.Sorted(maps.Keys(m.nodes))
	}
	for _, name := range names {
		if n := m.nodes[name]; n != nil && n.latest != nil {
			found = append(found, n.latest)
		}
	}
	return found
}

func (m *Meter) podsOn(name string) (found []*objects.Packed) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if n := m.nodes[name]; n != nil {
		for _, p := range n.pods {
			found = append(found, p.latest)
		}
	}
	slices.SortFunc(found, func(a, b *objects.Packed) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return found
}

// split returns the parts of a subject, down to a dimension. An init container is one only while it runs, as a sidecar does.
func (m *Meter) split(subject language.Subject, dimension language.Dimension) (parts []language.Subject) {
	switch {
	case subject.Pod == nil && dimension >= language.OfPod:
		for _, pod := range m.podsOn(subject.Node.GetName()) {
			subject.Pod = pod.Unpack()
			parts = append(parts, m.split(subject, dimension)...)
		}
	case subject.Container == nil && dimension == language.OfContainer:
		inits := len(objects.List(subject.Pod.Object, "spec", "initContainers"))
		for i, container := range language.Containers(subject.Pod) {
			if i >= inits || isRunning(subject.Pod, objects.String(container, "name")) {
				subject.Container = objects.Map(container)
				parts = append(parts, subject)
			}
		}
	default:
		return []language.Subject{subject}
	}
	return parts
}
