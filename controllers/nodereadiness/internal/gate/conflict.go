package gate

import (
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Conflict reports whether two rules have the same taint, and some node could match both.
func Conflict(a, b Rule) bool {
	ours, usable := a.selector.Requirements()
	theirs, alsoUsable := b.selector.Requirements()
	if a.identity() != b.identity() || !usable || !alsoUsable {
		return false
	}
	byKey := map[string]labels.Requirements{}
	for _, requirements := range []labels.Requirements{ours, theirs} {
		for _, r := range requirements {
			byKey[r.Key()] = append(byKey[r.Key()], r)
		}
	}
	for _, requirements := range byKey {
		if !possible(requirements) {
			return false
		}
	}
	return true
}

// possible reports whether one label can meet all of requirements.
func possible(requirements labels.Requirements) bool {
	var allowed sets.Set[string] // nil allows any value
	excluded := sets.New[string]()
	var mustExist, mustNotExist bool
	for _, r := range requirements {
		switch values := sets.New(r.ValuesUnsorted()...); r.Operator() {
		case selection.DoesNotExist:
			mustNotExist = true
		case selection.Exists:
			mustExist = true
		case selection.NotIn:
			excluded = excluded.Union(values)
		default:
			if allowed != nil {
				values = values.Intersection(allowed)
			}
			mustExist, allowed = true, values
		}
	}
	if mustExist && mustNotExist {
		return false
	}
	return allowed == nil || allowed.Difference(excluded).Len() > 0
}
