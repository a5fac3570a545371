package desired

import (
	"fmt"
	"slices"
)

// dependsOn is the value of orderAnnotation.
type dependsOn struct {
	StartAfter  []string `json:"startAfter"`
	DeleteAfter []string `json:"deleteAfter"`
}

// order holds, for each component, those that it waits for.
type order struct {
	startAfter, deleteAfter map[string][]string
	// cyclic says that the annotations are ignored for that reason.
	cyclic bool
}

// StartAfter names the components that must be ready before a pod of this one is created.
func (r *Revision) StartAfter(component string) []string { return r.order.startAfter[component] }

// DeleteAfter names the components that must be gone before a pod of this one is deleted. A lost revision, which is nil, has none.
func (r *Revision) DeleteAfter(component string) []string {
	if r == nil {
		return nil
	}
	return r.order.deleteAfter[component]
}

func checkOrder(s shape) error {
	if s.Pattern != custom {
		return nil
	}
	for _, c := range s.Components {
		given, err := readAnnotation[dependsOn](c.Template.Annotations, orderAnnotation)
		if err != nil {
			return fmt.Errorf("component %s: %w", c.Name, err)
		}
		for _, name := range slices.Concat(given.StartAfter, given.DeleteAfter) {
			if s.component(name) == nil {
				return fmt.Errorf("component %s: the annotation %s: there is no component %q; add it, or correct the name", c.Name, orderAnnotation, name)
			}
		}
	}
	return nil
}

// orderOf gives no order for what checkOrder refuses, which the first release may have stored.
func orderOf(s shape) order {
	if s.Pattern != custom || checkOrder(s) != nil {
		return order{}
	}
	o := order{startAfter: map[string][]string{}, deleteAfter: map[string][]string{}}
	for _, c := range s.Components {
		given, _ := readAnnotation[dependsOn](c.Template.Annotations, orderAnnotation) // checked above
		o.deleteAfter[c.Name] = append(o.deleteAfter[c.Name], given.DeleteAfter...)
		for _, earlier := range given.StartAfter {
			if s.component(earlier).Size > 0 {
				o.startAfter[c.Name] = append(o.startAfter[c.Name], earlier)
			}
			// What starts later goes first, unless it says otherwise.
			if !slices.Contains(given.DeleteAfter, earlier) {
				o.deleteAfter[earlier] = append(o.deleteAfter[earlier], c.Name)
			}
		}
	}
	for _, c := range s.Components {
		if Reaches(o.startAfter, c.Name, c.Name) || Reaches(o.deleteAfter, c.Name, c.Name) {
			return order{cyclic: true}
		}
	}
	return o
}

// Reaches reports whether one edge or more lead from one name to another.
func Reaches(edges map[string][]string, from, to string) bool {
	seen := map[string]bool{}
	for next := []string{from}; len(next) > 0; next = next[1:] {
		for _, name := range edges[next[0]] {
			if !seen[name] {
				seen[name] = true
				next = append(next, name)
			}
		}
	}
	return seen[to]
}
