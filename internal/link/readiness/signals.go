package readiness

import (
	"fmt"
	"slices"
	"strings"
)

// signal is a field of a status that says something about readiness.
type signal struct {
	class class
	text  string
	// main marks a field that speaks for the whole object: phase, but not backupPhase.
	main bool
}

type signals []signal

func (all signals) first(c class) (signal, bool) {
	if i := slices.IndexFunc(all, func(s signal) bool { return s.class == c }); i >= 0 {
		return all[i], true
	}
	return signal{}, false
}

var (
	phaseWords = wordSet("phase state status health")
	// Fields with these words describe another time than now.
	otherTimeWords = wordSet("previous prev old prior desired target requested expected next history initial")
	wholeWords     = wordSet("current overall cluster")
	outcomeKeys    = wordSet("result outcome compliant compliance condition ready healthy")
)

func isPhaseKey(key string) bool {
	return phaseWords.Has(lastWord(key)) && !otherTimeWords.HasAny(words(key)...)
}

// phasesOf returns the main phases first.
func phasesOf(status fields) signals {
	var main, others signals
	for _, key := range status.keys() {
		value := status.text(key)
		if _, isFlag := truth(value); len(words(value)) == 0 || isFlag || !isPhaseKey(key) && !outcomeKeys.Has(key) {
			continue
		}
		phase := signal{class: classOfPhase(value), text: key + "=" + value}
		if all := words(key); len(all) == 1 || len(all) == 2 && wholeWords.Has(all[0]) {
			phase.main = true
			main = append(main, phase)
		} else {
			others = append(others, phase)
		}
	}
	return append(main, others...)
}

// flagsOf reads booleans. One such as ready or isHealthy decides either way; one such as
// failed or updating matters only while it is true.
func flagsOf(status fields) signals {
	var flags signals
	for _, key := range status.keys() {
		is, known := truth(status[key])
		if !known {
			continue
		}
		flag := signal{text: fmt.Sprintf("%s=%t", key, is), main: isReadyKey(key)}
		switch says := classOfType(key); {
		case says == good && is && milestones.Has(lastWord(key)):
			continue
		case (flag.main || says == good) && is:
			flag.class = good
		case flag.main || says == good:
			flag.class = busy
		case says > good && is:
			flag.class, flag.main = says, true
		default:
			continue
		}
		flags = append(flags, flag)
	}
	return flags
}

var readyKeys = wordSet("ready healthy available readytouse")

func isReadyKey(key string) bool {
	return readyKeys.Has(strings.TrimPrefix(strings.ToLower(key), "is"))
}

var (
	errorWords  = wordSet("error errors err failure failures")
	detailWords = wordSet("message messages msg reason description details")
)

// errorsOf finds fields such as error, failureMessage and validationErrors. One that is named
// "last" may outlive the trouble, so it is not a main signal.
func errorsOf(status fields) signals {
	var found signals
	for _, key := range status.keys() {
		all := words(key)
		if n := len(all); n > 1 && detailWords.Has(all[n-1]) {
			all = all[:n-1]
		}
		if len(all) == 0 || !errorWords.Has(all[len(all)-1]) || otherTimeWords.HasAny(all...) {
			continue
		}
		details := append(status.texts(key), status.text(key))
		for _, item := range append(status.children(key), status.child(key)) {
			details = append(details, item.text("message", "error", "description", "reason"))
		}
		if text := sentence(details...); text != "" && !noError.Has(strings.ToLower(text)) {
			found = append(found, signal{class: bad, text: key + ": " + text, main: all[0] != "last" && all[0] != "latest"})
		}
	}
	return found
}

var noError = wordSet("none null nil <nil> false ok n/a -")

func (all signals) main() signals {
	return slices.DeleteFunc(slices.Clone(all), func(s signal) bool { return !s.main })
}

// explanation is the operator's own words about a phase or a flag.
func explanation(status fields) string {
	return sentence(status.text("reason", "phaseReason", "stateReason", "statusReason"),
		status.text("message", "msg", "statusMessage", "stateMessage", "phaseMessage", "description"))
}

var pauseKeys = wordSet("paused pause suspend suspended pause-reconciliation reconciliation-paused pause-reconcile reconcile-paused")

// pause says what in an object tells its controller to leave it alone, if anything does.
func pause(root fields) string {
	spec := root.child("spec")
	for _, key := range []string{"paused", "pause", "suspend", "suspended"} {
		if is, _ := truth(spec[key]); is {
			return "paused by spec." + key
		}
	}
	annotations := root.child("metadata", "annotations")
	for _, key := range annotations.keys() {
		name := key[strings.LastIndex(key, "/")+1:]
		// Cluster API's annotation works by being there, with no value.
		if is, _ := truth(annotations[key]); is && pauseKeys.Has(name) || key == "cluster.x-k8s.io/paused" {
			return "paused by the annotation " + key
		}
	}
	return ""
}
