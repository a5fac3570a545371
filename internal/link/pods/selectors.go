package pods

import (
	"errors"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Selector picks pods by their labels.
type Selector struct {
	Labels labels.Set
	// Namespaces is nil for any that is searched.
	Namespaces sets.Set[string]
	// For is the UID of the object whose pods it picks. It is empty if they are the row's as a whole.
	For types.UID
}

// Selectors finds those that match a pod without trying each, since a row may have one for every object. The zero value has none.
type Selectors struct {
	// shapes holds each distinct list of keys.
	shapes  [][]string
	byLabel map[string][]Selector
}

// Add takes in one more.
func (s *Selectors) Add(selector Selector) {
	keys := slices.Sorted(maps.Keys(selector.Labels))
	if !slices.ContainsFunc(s.shapes, func(shape []string) bool { return slices.Equal(shape, keys) }) {
		s.shapes = append(s.shapes, keys)
	}
	if s.byLabel == nil {
		s.byLabel = map[string][]Selector{}
	}
	text := selector.Labels.String()
	s.byLabel[text] = append(s.byLabel[text], selector)
}

// Matching returns those that pick a pod.
func (s *Selectors) Matching(namespace string, podLabels labels.Set) (matching []Selector) {
	for _, keys := range s.shapes {
		part := labels.Set{}
		for _, key := range keys {
			if value, has := podLabels[key]; has {
				part[key] = value
			}
		}
		if len(part) < len(keys) {
			continue
		}
		for _, selector := range s.byLabel[part.String()] {
			if selector.Namespaces == nil || selector.Namespaces.Has(namespace) {
				matching = append(matching, selector)
			}
		}
	}
	return matching
}

// CheckSelectors refuses one that is empty, or that no labels could match.
func CheckSelectors(selectors []labels.Set) error {
	for _, selector := range selectors {
		if len(selector) == 0 {
			return errors.New("an empty selector would match every pod; give it a label")
		}
		if _, err := labels.ValidatedSelectorFromSet(selector); err != nil {
			return err
		}
	}
	return nil
}
