package readiness

import (
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/sets"
)

// class is what a phase, a reason or a condition's type says. A higher class outranks a lower one.
type class int

const (
	neutral class = iota
	good
	busy
	bad
)

func wordSet(text string) sets.Set[string] { return sets.New(strings.Fields(text)...) }

var (
	badWords = wordSet(`fail fails failed failing failure failures err error errors errored erroneous exception
		invalid degraded unhealthy broken crash crashed crashing crashloop backoff fatal faulted faulty panic
		rejected denied declined refused forbidden unauthorized unauthenticated aborted abort stalled stuck
		timeout timedout exceeded expired lost corrupt corrupted conflict conflicted conflicting mismatch
		unreachable unschedulable unsupported unsuccessful unrecoverable irrecoverable unresolvable unable cannot
		misconfigured misconfiguration incompatible noncompliant violated violation violations insufficient
		critical red dead bad malformed revoked terminal problem problems abnormal evicted illegal unhappy exhausted
		orphan orphaned`)

	// Waiting words stay busy whatever follows them: WaitingForPodsReady.
	waitingWords = wordSet(`pending waiting wait awaiting await queued paused pause suspended suspend blocked
		unready unavailable unknown unbound unsynced unresolved unscheduled uninitialized unassigned unprocessed
		unconfigured unreconciled undeployed incomplete inactive inconclusive missing partial partially outdated stale
		stopped halted hibernated hibernating offline disconnected shutdown terminated deleted
		cancelled canceled drifted needs needed retry retrying yellow maintenance inprogress becoming almost nearly soon`)

	// Work words are busy unless the work is then said to be done: ProvisioningSucceeded.
	workWords = wordSet(`progress progressing processing creating provisioning initializing initialising init
		starting restarting updating upgrading downgrading installing uninstalling deploying reconciling syncing
		synchronizing scaling resizing rolling migrating restoring recovering bootstrapping building preparing
		configuring reconfiguring applying issuing binding connecting scheduling deleting terminating stopping
		draining promoting rebalancing importing cloning loading pulling validating verifying finalizing finalising
		modifying pausing resuming suspending submitted requested disrupting expanding switchover`)

	goodWords = wordSet(`ready running available healthy active bound succeeded success successful successfully
		complete completed done finished ok okay green online up established programmed synced synchronized
		reconciled accepted admitted approved installed deployed provisioned created applied configured connected
		valid validated verified resolved issued serving stable normal operational live alive passed passing
		compliant published registered attached updated uptodate insync initialized initialised
		processed satisfied met fulfilled loaded exists reachable functional ensured launched restored promoted
		succeed listening streaming watching`)

	// Milestones are good news on the way, but do not say that the end was reached.
	milestones = wordSet("initialized initialised launched registered")

	// These are good as a whole phase, and say little as part of a name: MetricsEnabled.
	restingPhases = wordSet("enabled idle current")

	negations = wordSet("not no none non never without isn didn doesn")

	// Pairs of words that mean more than their parts.
	badPairs  = wordSet("timed-out back-off not-allowed not-supported not-permitted not-valid non-compliant not-compliant rolled-back already-exists")
	busyPairs = wordSet("not-found of-sync of-date set-up setting-up starting-up scaling-up scale-up backing-up spinning-up shut-down to-deploy to-install to-start")

	// Conditions on these subjects are advice, and never hold an object back.
	adviceWords = wordSet("warning warnings deprecated deprecation upgradeable upgradable")
)

// words splits camelCase, snake_case and prose into lower-case words.
func words(text string) []string {
	var out []string
	for run := range strings.FieldsFuncSeq(text, func(r rune) bool { return !unicode.IsLetter(r) }) {
		letters, start := []rune(run), 0
		for i := 1; i < len(letters); i++ {
			endsAcronym := i+1 < len(letters) && unicode.IsLower(letters[i+1])
			if unicode.IsUpper(letters[i]) && (unicode.IsLower(letters[i-1]) || endsAcronym) {
				out = append(out, strings.ToLower(string(letters[start:i])))
				start = i
			}
		}
		out = append(out, strings.ToLower(string(letters[start:])))
	}
	return out
}

func lastWord(text string) string {
	all := words(text)
	if len(all) == 0 {
		return ""
	}
	return all[len(all)-1]
}

// classOf classes any string by its words.
func classOf(text string) class {
	var worst class
	var previous string
	negated, working := false, false
	for _, word := range words(text) {
		pair := previous + "-" + word
		previous = word
		switch {
		case badPairs.Has(pair):
			return bad
		case busyPairs.Has(pair):
			worst = busy
		case negations.Has(word):
			negated = true
		case badWords.Has(word):
			if !negated {
				return bad
			}
			negated = false
		case waitingWords.Has(word):
			if !negated {
				worst = busy
			}
		case workWords.Has(word):
			working = !negated
		case goodWords.Has(word) && negated, goodWords.Has(strings.TrimPrefix(word, "not")) && !goodWords.Has(word):
			worst = busy
		case goodWords.Has(word):
			worst = max(worst, good)
			working = false
		}
	}
	if working {
		return busy
	}
	return worst
}

// activities are things that a controller runs: BackupRunning is busy, though Running is good.
var activities = wordSet("upgrade update backup restore migration migrations checks rollout reconcile reconciliation install installation rollback")

// classOfPhase also takes a verb that it does not know for work under way: Rehydrating.
func classOfPhase(text string) class {
	known := classOf(text)
	all := words(text)
	if known > good || len(all) == 0 {
		return known
	}
	ongoing := func(word string) bool {
		return strings.HasSuffix(word, "ing") && !goodWords.Has(word) && !adviceWords.Has(word)
	}
	last := all[len(all)-1]
	switch {
	case len(all) == 1 && restingPhases.Has(last):
		return good
	case milestones.Has(last) && last != "registered" && known == good:
		return neutral
	case known == neutral && slices.ContainsFunc(all, ongoing),
		ongoing(last),
		ongoing(all[0]) && !doneWords.Has(last),
		slices.Contains(all, "running") && activities.HasAny(all...),
		known == neutral && earlyPhases.Has(last):
		return busy
	}
	return known
}

var (
	earlyPhases = wordSet("new started scheduled down")
	doneWords   = wordSet("complete completed done finished succeeded success successful successfully")
)

func isAdvice(conditionType string) bool { return adviceWords.HasAny(words(conditionType)...) }

// classOfType classes what a condition asserts when it is True.
func classOfType(text string) class {
	all := words(text)
	if len(all) == 0 || adviceWords.HasAny(all...) {
		return neutral
	}
	known, last := classOf(text), all[len(all)-1]
	switch {
	case known == neutral && negations.Has(all[0]) && badWords.Has(last):
		return good // NoErrors
	case known == bad && !negations.HasAny(all...) && (last == "ready" || last == "available" || last == "configured"):
		return good // ErrorPageReady
	case known == good && last == "available" && (slices.Contains(all, "update") || slices.Contains(all, "upgrade")):
		return neutral
	}
	return known
}
