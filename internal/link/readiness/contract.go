package readiness

import (
	"slices"
	"strings"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/link/adoption"
)

// Contract is what one version of a CRD says about the status of its objects.
type Contract struct {
	// possible is false if the API server would not even store a status.
	possible bool
	// expected is true if the status is where readiness shows.
	expected bool
	// shown is true if a printer column says so, which its authors would not do of a status that never comes.
	shown bool
}

// ContractOf reads what a kind promises. It is nil if the kind's schema is not known.
func ContractOf(status *kinds.StatusSchema) *Contract {
	if status == nil {
		return nil
	}
	c := &Contract{possible: status.Stored}
	c.shown = c.possible && slices.ContainsFunc(status.Columns, showsReadiness)
	c.expected = c.shown || status.Subresource && status.FreeForm
	for key, schemaType := range status.Fields {
		c.expected = c.expected || carriesReadiness(key, schemaType)
	}
	return c
}

// showsReadiness reports whether a printer column selects a positive condition, a phase or a ready flag.
func showsReadiness(path string) bool {
	path, inStatus := strings.CutPrefix(strings.TrimPrefix(path, "$"), ".status")
	if !inStatus {
		return false
	}
	if _, filter, filtered := strings.Cut(path, "=="); filtered {
		kind, _, _ := strings.Cut(filter, ")")
		return classOfType(kind) == good
	}
	key := path[strings.LastIndex(path, ".")+1:]
	return isPhaseKey(key) || isReadyKey(key)
}

func carriesReadiness(key, schemaType string) bool {
	measure, subject := countKey(key)
	isCount := (schemaType == "integer" || schemaType == "string" && subject != "") && (upWords.Has(measure) || updatedWords.Has(measure) || subject == "replicas")
	return key == "conditions" || key == "observedGeneration" || isReadyKey(key) || isCount || isPhaseKey(key) && schemaType != "array"
}

const (
	noStatusYet      = "no controller has written a status yet"
	readyOnceApplied = "applied; this kind has no readiness signal"
)

// withoutStatus judges an object whose status is empty.
func (c *Contract) withoutStatus() Result {
	switch {
	case c == nil:
		return verdict(Unknown, "no status, and no CRD at hand to tell whether one will come; "+settleIt)
	case !c.possible:
		return verdict(Ready, "applied; this kind has no status")
	case c.expected:
		return verdict(Waiting, noStatusYet)
	}
	return Result{Verdict: Ready, Message: readyOnceApplied, Silent: true}
}

// onlyStatistics holds for a status of numbers and times, of which none counts trouble or work.
func onlyStatistics(status fields) bool {
	for _, key := range status.keys() {
		number, isCount := status.count(key)
		_, isFraction := status[key].(float64)
		switch {
		case isCount && number != 0 && classOf(key) > good:
			return false
		case isCount, isFraction, blank(status[key]), dateValue.MatchString(status.text(key)) && clockWords.HasAny(words(key)...):
		case status.child(key) == nil || classOf(key) > good || !onlyStatistics(status.child(key)):
			return false
		}
	}
	return true
}

// isUntouched reports whether nothing but its author has written to an object.
func isUntouched(root fields) bool {
	writers := root.child("metadata").children("managedFields")
	return !slices.ContainsFunc(writers, func(writer fields) bool {
		manager := writer.text("manager")
		if manager == cluster.FieldManager || adoption.IsDeployTool(manager) {
			return false
		}
		return len(writers) > 1 || writer.text("subresource") != ""
	})
}
