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
	// Noted marks a ready object of which the user should read the message.
	Noted bool
	// Brief marks a wait that Kubernetes ends within moments.
	Brief bool
	// Doubt says why a wait may never end, if it may not.
	Doubt Doubt
}

// Doubt is a reason why an object may wait for ever. The caller knows the way round each.
type Doubt string

// The doubts.
const (
	Paused Doubt = "paused"
	// Behind is for a status that describes an earlier generation.
	Behind Doubt = "behind"
	// Untouched is for a custom resource to which no operator has done anything.
	Untouched Doubt = "untouched"
)

func (r Result) doubting(doubt Doubt) Result {
	r.Doubt = doubt
	return r
}

func (r Result) briefly() Result {
	r.Brief = r.Verdict == Waiting
	return r
}
