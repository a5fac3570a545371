package readiness

import (
	"regexp"
	"slices"
	"strings"
)

// generic judges a custom resource by the conventions that most operators share.
func generic(root fields, contract *Contract) Result {
	if blank(root["status"]) {
		result := contract.withoutStatus()
		if cause := pause(root); cause != "" && result.Verdict != Ready {
			return verdict(Waiting, cause).doubting(Paused)
		}
		return result
	}
	if cause := pause(root); cause != "" {
		return verdict(Waiting, cause).doubting(Paused)
	}
	status := root.child("status")
	if text := root.text("status"); text != "" {
		status = fields{"status": text}
	}
	switch result := judgeStatus(root.child("spec"), status, 0); {
	case result.Verdict == "" && contract != nil && !contract.expected && onlyStatistics(status):
		return noted("applied; its status has only statistics, " + sketch(status))
	case result.Verdict == Unknown || result.Verdict == "":
		return verdict(Unknown, "no readiness signal recognised in the status "+sketch(status)+"; "+settleIt)
	case result.Verdict == Ready && runsToAnEnd(root.text("kind")) && stillRunning(status):
		return verdict(Waiting, "not finished", result.Message)
	case result.Verdict == Ready && awaitsComposition(root.child("spec"), status):
		return verdict(Waiting, "no Ready condition yet", result.Message)
	default:
		return result
	}
}

// awaitsComposition knows Crossplane's composites and claims by their spec, as their groups are the
// user's own. They are Synced before they are Ready.
func awaitsComposition(spec, status fields) bool {
	_, hasReady := conditionsOf(status).get("Ready")
	return !hasReady && (spec["compositionRef"] != nil || spec["crossplane"] != nil || spec["forProvider"] != nil)
}

var (
	oneOffWords    = wordSet("job run workflow task backup restore migration build test experiment request operation")
	recurringWords = wordSet("cron scheduled periodic")
)

// runsToAnEnd guesses from its name that a kind is like a Job, for which running is not ready.
func runsToAnEnd(kind string) bool {
	return oneOffWords.Has(lastWord(kind)) && !recurringWords.HasAny(words(kind)...)
}

func stillRunning(status fields) bool {
	all := conditionsOf(status)
	if summary := all.summary(); summary.status == isTrue && (upWords.Has(lastWord(summary.kind)) || doneWords.Has(lastWord(summary.kind))) {
		return false
	}
	if c, running := all.holds("Running"); running && !doneWords.Has(lastWord(c.reason)) {
		return true
	}
	if phases := phasesOf(status); len(phases) > 0 {
		return lastWord(phases[0].text) == "running"
	}
	_, created := all.holds("Created")
	return created && len(all) == 1
}

const settleIt = "say what ready means with the `ready` argument"

// reading is what one level of a status says.
type reading struct {
	conditions            conditions
	summary               condition
	phases, flags, errors signals
	counts                signal
	explanation           string
}

func read(spec, status fields) reading {
	r := reading{
		conditions:  conditionsOf(status),
		phases:      phasesOf(status),
		flags:       flagsOf(status),
		errors:      errorsOf(status),
		explanation: explanation(status),
	}
	r.summary = r.conditions.summary()
	if r.summary.status == isTrue {
		r.conditions = slices.DeleteFunc(r.conditions, func(c condition) bool { return c.status == isTrue && onlyMentionsTrouble(c.kind) })
	}
	r.counts.class, r.counts.text = replicas(spec, status)
	return r
}

// judgeStatus gives Unknown for signals that it does not understand, and no verdict where there are none.
func judgeStatus(spec, status fields, depth int) Result {
	r := read(spec, status)
	if result, found := r.trouble(); found {
		return result
	}
	if result, found := r.work(); found {
		return result
	}
	result := r.success()
	if result.Verdict == Ready && depth == 0 && !upWords.Has(lastWord(r.summary.kind)) {
		result = worse(result, healthOfParts(status))
	}
	if len(r.conditions) > 0 || len(r.phases.main()) > 0 || len(r.flags.main()) > 0 {
		if result.Verdict == "" {
			result.Verdict = Unknown
		}
		return result
	}
	result = worse(result, judgeParts(status, depth+1))
	if result.Verdict != "" || depth > 0 {
		return result
	}
	return r.judgeMessage()
}

func (r reading) trouble() (Result, bool) {
	if c, stalled := r.conditions.holds("Stalled"); stalled {
		return verdict(Failed, c.String()), true
	}
	if c, found := r.conditions.first(r.reportsFailure); found {
		return verdict(Failing, c.String()), true
	}
	if s, found := slices.Concat(r.phases, r.flags).first(bad); found {
		cause, _ := r.errors.first(bad)
		return verdict(Failing, s.text, r.why(), cause.text), true
	}
	if s, found := r.errors.main().first(bad); found {
		return verdict(Failing, s.text), true
	}
	if c, found := r.conditions.first(r.hasBadReason); found {
		return verdict(Failing, c.String()), true
	}
	return Result{}, false
}

func (r reading) reportsFailure(c condition) bool {
	return c.status == isTrue && classOfType(c.kind) == bad
}

func (r reading) hasBadReason(c condition) bool {
	if classOf(c.reason) != bad && c.severity != "Error" || classOfType(c.kind) == bad || isAdvice(c.kind) {
		return false
	}
	if c.status == isTrue {
		// Complete=True with the reason Failed: it ended, but not well.
		return classOf(c.reason) == bad && !pastWords.HasAny(words(c.reason)...) && (c.kind == r.summary.kind || r.summary.kind == "")
	}
	// Knative marks every condition that counts with the severity Error, whatever its status.
	if c.status != isFalse && classOf(c.reason) != bad {
		return false
	}
	return r.summary.status != isTrue || c.gate() || c.is("Progressing")
}

func (r reading) work() (Result, bool) {
	if c, found := r.conditions.first(underWay); found {
		// A summary that is not True usually has more to say than Reconciling=True.
		if r.summary.status != isTrue && r.summary.message != "" && c.message == "" {
			c = r.summary
		}
		return verdict(Waiting, c.String()), true
	}
	if s, found := slices.Concat(r.phases, r.flags.main(), signals{r.counts}).first(busy); found {
		return verdict(Waiting, s.text, r.why()), true
	}
	return Result{}, false
}

func underWay(c condition) bool {
	// A Deployment leaves Progressing True once it is done, and many operators copy that.
	done := c.is("Progressing") && classOfPhase(c.reason) == good && lastWord(c.reason) != "created" && lastWord(c.reason) != "updated"
	// Operators built on Ansible keep Running True, and say by its reason whether a run is under way.
	playing := c.is("Running") && (c.reason == "Running" && classOfPhase(c.message) == busy || classOf(c.reason) == busy)
	undecided := c.is("Progressing") && c.status == "Unknown"
	return undecided || c.status == isTrue && (classOfType(c.kind) == busy && !done || playing)
}

// why finds the operator's words to go with a phase, a flag or a count.
func (r reading) why() string {
	if r.explanation == "" && r.summary.kind != "" && r.summary.status != isTrue {
		return r.summary.String()
	}
	return r.explanation
}

// success looks for a positive signal in a status that shows neither trouble nor work.
func (r reading) success() Result {
	if r.summary.kind != "" {
		if r.summary.status != isTrue {
			return verdict(Waiting, r.summary.String())
		}
		if c, found := r.conditions.first(r.holdsBack); found {
			return verdict(Waiting, c.String())
		}
		return verdict(Ready, r.summary.String())
	}
	if s, found := r.flags.main().first(good); found {
		return verdict(Ready, s.text, r.explanation)
	}
	if c, found := r.conditions.first(unmet); found {
		return verdict(Waiting, c.String())
	}
	if s, found := r.phases.main().first(good); found {
		return verdict(Ready, s.text, r.explanation)
	}
	if c, found := r.conditions.first(achieved); found {
		return verdict(Ready, c.String())
	}
	if len(r.phases.main()) > 0 {
		return Result{} // The operator's main word is one we do not know, and lesser signals cannot overrule it.
	}
	if s, found := r.flags.first(busy); found {
		return verdict(Waiting, s.text, r.explanation)
	}
	if s, found := slices.Concat(r.phases, signals{r.counts}, r.flags).first(good); found {
		return verdict(Ready, s.text, r.explanation)
	}
	return r.absenceOfTrouble()
}

// unmet and achieved go by a condition's reason where its type says nothing either way.
func unmet(c condition) bool {
	says := classOfType(c.kind)
	return c.status != isTrue && (says == good || says == neutral && !isAdvice(c.kind) && classOf(c.reason) == busy)
}

func achieved(c condition) bool {
	says := classOfType(c.kind)
	return c.status == isTrue && !milestones.Has(lastWord(c.kind)) &&
		(says == good || says == neutral && doneWords.Has(lastWord(c.reason)))
}

// holdsBack reports whether a condition keeps an object waiting although its summary is True.
func (r reading) holdsBack(c condition) bool {
	if c.requirementUnmet() {
		return true
	}
	if c.status == isTrue {
		return false
	}
	// Accepted or Synced says that the spec was taken in, not that what it describes is up.
	modest := !r.summary.is("Ready") && !r.summary.is("Available") && !r.summary.is("Healthy")
	return c.gate() || modest && classOfType(c.kind) == good && upWords.Has(lastWord(c.kind))
}

// absenceOfTrouble serves operators whose conditions can only report bad news.
func (r reading) absenceOfTrouble() Result {
	var headings []string
	denied := false
	for _, c := range r.conditions {
		says := classOfType(c.kind)
		if c.status != isFalse || says < busy {
			return Result{}
		}
		denied = denied || says == bad
		headings = append(headings, c.heading())
	}
	if !denied {
		return Result{}
	}
	return verdict(Ready, list(headings))
}

// judgeMessage reads a status that is only prose, or only remembers an error. Prose has to be short
// and plain about success, since it is the weakest signal.
func (r reading) judgeMessage() Result {
	if s, found := r.errors.first(bad); found {
		return verdict(Failing, s.text)
	}
	if parts := countInProse.FindStringSubmatch(r.explanation); parts != nil && parts[1] != parts[2] && classOfPhase(r.explanation) == good {
		return verdict(Waiting, r.explanation)
	}
	switch classOfPhase(r.explanation) {
	case bad:
		return verdict(Failing, r.explanation)
	case busy:
		return verdict(Waiting, r.explanation)
	case good:
		if len(strings.Fields(r.explanation)) <= maxProseWords {
			return verdict(Ready, r.explanation)
		}
	}
	return Result{}
}

const maxProseWords = 8

var (
	countInProse = regexp.MustCompile(`(\d+) ?(?:/|of|out of) ?(\d+)`)
	pastWords    = wordSet("recovered cleared")
)
