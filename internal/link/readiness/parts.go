package readiness

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// maxDepth is how many levels below the status the generic rules look.
const maxDepth = 3

// judgeParts judges a status that speaks only through its parts, such as one entry for each parent
// or component. The worst part decides.
func judgeParts(status fields, depth int) Result {
	var result Result
	if depth > maxDepth {
		return result
	}
	consider := func(name string, part fields) {
		if judged := judgeStatus(nil, part, depth); judged.Verdict != "" {
			result = worse(result, verdict(judged.Verdict, name, judged.Message))
		}
	}
	for _, key := range status.keys() {
		if otherTimeWords.HasAny(words(key)...) || lastWord(key) == "spec" {
			continue
		}
		if part := status.child(key); part != nil {
			consider(key, part)
		}
		for i, part := range status.children(key) {
			name := cmp.Or(part.text("name"), part.child("parentRef").text("name"), part.child("ancestorRef").text("name"), strconv.Itoa(i))
			consider(key+"["+name+"]", part)
		}
	}
	return result
}

// healthOfParts catches an object that calls itself Created or Applied while what it made is unwell.
func healthOfParts(status fields) Result {
	for _, key := range status.keys() {
		if otherTimeWords.HasAny(words(key)...) {
			continue
		}
		for _, part := range append(status.children(key), status.child(key)) {
			health := part.text("health")
			if key == "health" {
				health = part.text("status", "state")
			}
			switch says := classOfPhase(health); {
			case says == bad:
				return verdict(Failing, key, "health="+health)
			case says == busy && !strings.EqualFold(health, "unknown"):
				return verdict(Waiting, key, "health="+health)
			}
		}
	}
	return Result{}
}

var bestFirst = []Verdict{"", Ready, Unknown, Waiting, Failing, Failed}

// worse returns the first of two results unless the second is further from ready.
func worse(a, b Result) Result {
	if slices.Index(bestFirst, b.Verdict) > slices.Index(bestFirst, a.Verdict) {
		return b
	}
	return a
}
