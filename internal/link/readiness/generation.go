package readiness

import (
	"fmt"
	"maps"
	"strconv"
)

// observation says which generation of the spec a status describes.
type observation struct {
	generation, observed int64
	known                bool
}

func (o observation) stale() bool { return o.known && o.observed < o.generation }

func (o observation) waiting() Result {
	if o.observed < 1 {
		return verdict(Waiting, fmt.Sprintf("its controller has not finished with generation %d", o.generation))
	}
	return verdict(Waiting, fmt.Sprintf("the status is for generation %d, and the spec is at %d", o.observed, o.generation))
}

// observe finds the oldest generation that the status or its summary claims to describe.
func observe(root fields) observation {
	var o observation
	o.generation, _ = root.child("metadata").count("generation")
	status := root.child("status")
	o.add(status["observedGeneration"])
	if !o.known {
		for _, key := range []string{"lastObservedGeneration", "reconciledGeneration", "lastReconciledGeneration"} {
			o.add(status[key])
		}
	}
	o.addConditions(conditionsOf(status), o.known)
	// Gateway API's routes and policies keep one list of conditions for each parent.
	for _, key := range []string{"parents", "ancestors"} {
		for _, parent := range status.children(key) {
			o.addConditions(conditionsOf(parent), false)
		}
	}
	return o
}

// addConditions goes by the summary. Other conditions are often left as they were when nothing
// about them changed, so they are a last resort and only the newest counts.
func (o *observation) addConditions(all conditions, summaryOnly bool) {
	summary := all.summary()
	if o.add(summary.generation) || summaryOnly {
		return
	}
	var newest any
	highest := int64(0)
	for _, c := range all {
		if n, ok := o.usable(c.generation); ok && n > highest {
			newest, highest = n, n
		}
	}
	o.add(newest)
}

func (o *observation) add(value any) bool {
	n, ok := o.usable(value)
	if ok && (!o.known || n < o.observed) {
		o.observed, o.known = n, true
	}
	return ok
}

// usable refuses a generation from the future: that is a hash made of digits, or a restored backup.
func (o *observation) usable(value any) (int64, bool) {
	n, ok := whole(value)
	if text, isText := value.(string); isText {
		parsed, err := strconv.ParseInt(text, 10, 64)
		n, ok = parsed, err == nil
	}
	return n, ok && o.generation > 0 && n <= o.generation
}

// atGeneration returns a copy of an object that claims another generation.
func atGeneration(root fields, generation int64) fields {
	metadata := maps.Clone(root.child("metadata"))
	metadata["generation"] = generation
	root = maps.Clone(root)
	root["metadata"] = map[string]any(metadata)
	return root
}
