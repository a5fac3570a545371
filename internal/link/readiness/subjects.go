package readiness

import (
	"slices"
)

// This file reads the longer types of condition, which stand beside a summary that is True.

var (
	// A type that ends in one of these tells of a setting: FailedPodCleanupEnabled.
	settingWords = wordSet("enabled disabled configured supported defined")
	// These nouns of trouble also name features, where one of featureWords or a good word ends the type: DeadLetterQueue.
	troubleNouns = wordSet("dead retry maintenance backoff timeout error errors failure wait pause suspend shutdown conflict orphan crash exception")
	featureWords = wordSet("policy queue window budget handler handling page config configuration schedule strategy sink topic")
	// With one of these, the type says that the trouble holds: MaintenanceModeEnabled, FailedToApply.
	stateWords = wordSet("to for on by with due partial partially detected occurred found present exists active running state mode")

	requirementWords = wordSet("required requirement requirements prerequisite prerequisites precondition preconditions dependency dependencies mandatory minimum quorum")
	metWords         = wordSet("met satisfied fulfilled")
	unmetWords       = wordSet("unmet unsatisfied unfulfilled")
)

// onlyMentionsTrouble reports whether the bad or busy words of a type only say what it is about.
func onlyMentionsTrouble(conditionType string) bool {
	all := words(conditionType)
	if len(all) < 2 || classOfType(conditionType) <= good || negations.HasAny(all...) || stateWords.HasAny(all...) {
		return false
	}
	last := all[len(all)-1]
	if settingWords.Has(last) {
		return true
	}
	onlyNouns := !slices.ContainsFunc(all, func(word string) bool { return classOf(word) > good && !troubleNouns.Has(word) })
	return onlyNouns && (classOf(last) == good || featureWords.Has(last))
}

// requirementUnmet holds for RequirementsMet=False, UnmetDependencies=True, RestartRequired=True and the like.
func (c condition) requirementUnmet() bool {
	all, reason := words(c.kind), words(c.reason)
	last := lastWord(c.kind)
	switch {
	case isAdvice(c.kind) || slices.Contains(all, "optional"):
		return false
	case unmetWords.HasAny(all...), last == "required":
		return c.status == isTrue
	case c.status == isTrue || classOfType(c.kind) > good || negations.HasAny(all...):
		return false
	case requirementWords.HasAny(all...) || metWords.Has(last):
		return c.status == isFalse && !slices.Contains(reason, "disabled") && (lastWord(c.reason) != "required" || !negations.HasAny(reason...))
	}
	saysUnmet := unmetWords.HasAny(reason...) || negations.HasAny(reason...) && metWords.HasAny(reason...)
	return saysUnmet || requirementWords.HasAny(reason...) && lastWord(c.reason) != "required" && classOf(c.reason) > good
}
