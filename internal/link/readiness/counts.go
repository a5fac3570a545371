package readiness

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	// Operators spell a count as any mix of a measure and a unit: readyReplicas, numberAvailable, nodesReady.
	unitWords    = wordSet("replicas replica instances pods nodes members servers workers machines brokers shards count number num scheduled size")
	fillerWords  = wordSet("count number num scheduled")
	upWords      = wordSet("ready available healthy")
	updatedWords = wordSet("updated")
	downWords    = wordSet("unavailable unready unhealthy")
	wantedWords  = wordSet("desired expected")
	fraction     = regexp.MustCompile(`^(\d{1,9}) ?/ ?(\d{1,9})$`)
)

// countKey splits a key such as readyWorkerReplicas into its measure, "ready", and what it counts, "worker replicas".
func countKey(key string) (measure, subject string) {
	var rest []string
	all := words(key)
	for _, word := range all {
		switch {
		case upWords.Has(word), updatedWords.Has(word), downWords.Has(word), wantedWords.Has(word), word == "total":
			measure = word
		case !fillerWords.Has(word):
			rest = append(rest, word)
		}
	}
	if len(rest) > 0 && !unitWords.HasAny(all...) {
		return "", ""
	}
	return measure, strings.Join(rest, " ")
}

// replicas compares the counts in a status with what is wanted. It gives busy if any falls short,
// good if enough are up, and neutral if there is nothing to compare.
func replicas(spec, status fields) (class, string) {
	found, summary := neutral, ""
	for _, key := range status.keys() {
		measure, subject := countKey(key)
		have, isNumber := status.count(key)
		var want int64
		compared := false
		parts := fraction.FindStringSubmatch(status.text(key))
		switch {
		case parts != nil && (upWords.Has(measure) || measure == "" && subject != ""):
			have, _ = strconv.ParseInt(parts[1], 10, 64)
			want, _ = strconv.ParseInt(parts[2], 10, 64)
			compared = true
		case isNumber && downWords.Has(measure) && have > 0:
			return busy, fmt.Sprintf("%s=%d", key, have)
		case isNumber && (upWords.Has(measure) || updatedWords.Has(measure)):
			want, compared = wanted(spec, status, subject)
			// A rollout is not over while old replicas run beside the new.
			if existing, _ := status.count("replicas"); key == "updatedReplicas" {
				want = max(want, existing)
			}
		}
		if !compared {
			continue
		}
		text := fmt.Sprintf("%s %d/%d", key, have, want)
		if have < want {
			return busy, text
		}
		// Nothing of nothing is also how a status starts, so only the spec can ask for zero.
		if _, asked := spec.count("replicas"); !updatedWords.Has(measure) && (want > 0 || asked) {
			found, summary = good, text
		}
	}
	return found, summary
}

// wanted finds how many of a subject there should be. The controller's own target comes first,
// since an autoscaler may have overruled the spec.
func wanted(spec, status fields, subject string) (int64, bool) {
	find := func(in fields, measures ...string) (int64, bool) {
		for _, key := range in.keys() {
			n, isNumber := in.count(key)
			if !isNumber {
				continue
			}
			if measure, counted := countKey(key); counted == subject && slices.Contains(measures, measure) && (counted != "" || measure != "") {
				return n, true
			}
		}
		return 0, false
	}
	if n, ok := find(status, "desired", "expected"); ok && n > 0 {
		return n, true
	}
	if n, ok := find(spec, "", "desired"); ok {
		return n, true
	}
	if subject == "" || unitWords.Has(subject) {
		if n, ok := spec.count("replicas", "size", "instances", "count", "replicaCount"); ok {
			return n, true
		}
	}
	if n, ok := find(status, "", "total"); ok || subject != "" {
		return n, ok
	}
	return status.count("replicas", "size")
}
