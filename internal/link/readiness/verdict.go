// Package readiness judges whether an object is ready. Judging is a pure function of the object and its CRD.
package readiness

// Verdict says how far an object is from ready.
type Verdict string

// The verdicts.
const (
	Ready   Verdict = "ready"
	Waiting Verdict = "waiting"
	// Failing is a failure that may pass.
	Failing Verdict = "failing"
	// Failed is a failure that needs a person.
	Failed Verdict = "failed"
	// Unknown means that no signal was recognised.
	Unknown Verdict = "unknown"
)

// Result is a verdict with its reason.
type Result struct {
	Verdict Verdict
	// Message is one line that quotes the operator's own reason and message. It does not name the object.
	Message string
	// Silent marks an object that is ready only because it gives no signal, though a status may yet
	// come. The caller allows a short grace before believing it.
	Silent bool
	// Unversioned marks a verdict drawn from a status that does not say which generation it describes.
	Unversioned bool
}
