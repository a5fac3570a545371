package readiness

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/crdlink/crdlink/internal/kube/printable"
)

// maxMessage is in characters. It leaves room for a scheduler's account of why no node fits.
const maxMessage = 400

// verdict builds a Result whose message is the parts that are not empty, as one bounded line.
func verdict(v Verdict, parts ...string) Result {
	return Result{Verdict: v, Message: oneLine(sentence(parts...), maxMessage)}
}

// noted is a ready verdict with something to say.
func noted(parts ...string) Result {
	result := verdict(Ready, parts...)
	result.Noted = true
	return result
}

func sentence(parts ...string) string {
	var kept []string
	for _, part := range parts {
		if part != "" && !slices.Contains(kept, part) {
			kept = append(kept, part)
		}
	}
	return strings.Join(kept, ": ")
}

func oneLine(text string, limit int) string {
	line := printable.Line(text)
	if utf8.RuneCountInString(line) > limit {
		return fmt.Sprintf("%.*s…", limit-1, line)
	}
	return line
}

func list(items []string) string { return strings.Join(items, ", ") }

var (
	clockWords  = wordSet("time timestamp at date since age uptime duration elapsed heartbeat seconds until")
	secretWords = wordSet("password passwd pass secret token key apikey credential credentials auth dsn cert certificate")
	plainValue  = regexp.MustCompile(`^[\pL\d ._/-]+$`)
	dateValue   = regexp.MustCompile(`\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d`)
)

// sketch shows a status that was not understood. It leaves out what moves with the clock, and shows
// only short plain values, since some operators keep tokens and connection strings there.
func sketch(status fields) string {
	var shown []string
	for _, key := range status.keys() {
		keyWords := words(key)
		text, isText := status[key].(string)
		if blank(status[key]) || key == "observedGeneration" || clockWords.HasAny(keyWords...) || dateValue.MatchString(text) {
			continue
		}
		_, isBool := status[key].(bool)
		number, isNumber := whole(status[key])
		switch {
		case key == "conditions":
			for _, c := range conditionsOf(status) {
				shown = append(shown, c.heading())
			}
		case secretWords.HasAny(keyWords...):
			shown = append(shown, key+"=…")
		case isNumber:
			shown = append(shown, fmt.Sprintf("%s=%d", key, number))
		case isBool, isText && (utf8.RuneCountInString(text) <= 48 && plainValue.MatchString(text) || key == "message" || key == "reason"):
			shown = append(shown, fmt.Sprintf("%s=%v", key, status[key]))
		default:
			shown = append(shown, key+"=…")
		}
	}
	return "{" + oneLine(list(shown), maxMessage/2) + "}"
}
