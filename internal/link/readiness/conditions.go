package readiness

import (
	"cmp"
	"slices"
	"strings"
)

const (
	isTrue  = "True"
	isFalse = "False"
)

type condition struct {
	kind, status, reason, message string
	// severity is Knative's and Cluster API's: Info, Warning or Error.
	severity   string
	changed    string
	generation any
}

func (c condition) heading() string { return c.kind + "=" + c.status }

// String gives "Ready=False: Reason: message".
func (c condition) String() string {
	if c.kind == "" {
		return sentence(c.reason, c.message)
	}
	if c.reason == c.kind {
		return sentence(c.heading(), c.message)
	}
	return sentence(c.heading(), c.reason, c.message)
}

func readCondition(f fields, name string) condition {
	c := condition{
		kind:       cmp.Or(f.text("type", "name", "condition"), name),
		status:     f.text("status", "state"),
		reason:     f.text("reason"),
		message:    f.text("message"),
		severity:   f.text("severity"),
		changed:    f.text("lastTransitionTime", "lastUpdateTime"),
		generation: f["observedGeneration"],
	}
	switch is, known := truth(f["status"]); {
	case known && is:
		c.status = isTrue
	case known:
		c.status = isFalse
	case c.status == "":
		c.status = "Unknown"
		// Some operators list only the trouble that holds, with no status.
		if classOfType(c.kind) == bad {
			c.status = isTrue
		}
	case classOfPhase(c.status) == good && classOfType(c.kind) != bad:
		c.status, c.reason = isTrue, cmp.Or(c.reason, c.status)
	case classOfPhase(c.status) == bad && classOfType(c.kind) != bad:
		c.status, c.reason = isFalse, cmp.Or(c.reason, c.status)
	}
	return c
}

type conditions []condition

// conditionsOf reads a list of conditions, a map of them by type, or a single one. Where an operator
// keeps a history, the latest entry of each type stands.
func conditionsOf(status fields) conditions {
	var all conditions
	index := map[string]int{}
	add := func(f fields, name string) {
		c := readCondition(f, name)
		i, seen := index[c.kind]
		switch {
		case c.kind == "":
		case !seen:
			index[c.kind] = len(all)
			all = append(all, c)
		case c.changed >= all[i].changed:
			all[i] = c
		}
	}
	for _, key := range []string{"conditions", "condition"} {
		for _, item := range status.children(key) {
			add(item, "")
		}
		byType := status.child(key)
		if byType.text("type") != "" {
			add(byType, "")
			continue
		}
		for _, name := range byType.keys() {
			if item := byType.child(name); item != nil {
				add(item, name)
			}
		}
	}
	return all
}

func (all conditions) first(match func(condition) bool) (condition, bool) {
	if i := slices.IndexFunc(all, match); i >= 0 {
		return all[i], true
	}
	return condition{}, false
}

func (all conditions) get(kind string) (condition, bool) {
	return all.first(func(c condition) bool { return strings.EqualFold(c.kind, kind) })
}

// holds returns the condition of a type if it is True.
func (all conditions) holds(kind string) (condition, bool) {
	c, _ := all.get(kind)
	return c, c.status == isTrue
}

// summaryTypes are in order of how much they say about the whole object.
var summaryTypes = []string{
	"Ready", "Available", "Healthy", "Established", "Programmed", "Synced", "Reconciled",
	"Succeeded", "Successful", "Complete", "Completed", "Accepted", "Admitted",
}

// summary returns the zero condition if there is none.
func (all conditions) summary() condition {
	for _, kind := range summaryTypes {
		if c, found := all.get(kind); found {
			return c
		}
	}
	return condition{}
}

// gates must be True, where present, whatever the summary says.
var gates = wordSet("synced healthy installed accepted resolvedrefs available reconciled")

func (c condition) is(kind string) bool { return strings.EqualFold(c.kind, kind) }

func (c condition) gate() bool { return gates.Has(strings.ToLower(c.kind)) }
