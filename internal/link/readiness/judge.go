package readiness

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdlink/crdlink/internal/kube/manifest"
)

// Settings holds what a user says about how objects are judged.
type Settings struct {
	// Ready replaces the built-in judgement, and Failed adds a terminal failure. Both are jq, and either may be empty.
	Ready, Failed string
	// ReadyName and FailedName are what messages call them.
	ReadyName, FailedName string
	// BuiltInToo has them judge built-in kinds, and not only custom resources.
	BuiltInToo bool
	// IgnoreGeneration has a status count though it is for an earlier spec.
	IgnoreGeneration bool
}

// Judge gives verdicts. It is safe for concurrent use, and the zero value has no expressions.
type Judge struct {
	settings      Settings
	ready, failed *expression
	withoutRules  bool
}

// NewJudge compiles the expressions.
func NewJudge(settings Settings) (*Judge, error) {
	ready, readyErr := compileExpression(settings.ReadyName, settings.Ready)
	failed, failedErr := compileExpression(settings.FailedName, settings.Failed)
	if err := cmp.Or(readyErr, failedErr); err != nil {
		return nil, err
	}
	return &Judge{settings: settings, ready: ready, failed: failed}, nil
}

// WithoutRules returns a judge that treats every operator as one it has never seen, to measure the generic rules.
func (j *Judge) WithoutRules() *Judge {
	generic := *j
	generic.withoutRules = true
	return &generic
}

// Object judges obj, which it does not change. contract is nil for built-in kinds and when no CRD is at hand.
func (j *Judge) Object(obj *unstructured.Unstructured, contract *Contract) Result {
	if obj == nil {
		return verdict(Unknown, "no object")
	}
	root := fields(obj.Object)
	if metadata := root.child("metadata"); !blank(metadata["deletionTimestamp"]) {
		return deleting(metadata.texts("finalizers"))
	}
	kind := obj.GroupVersionKind().GroupKind()
	seen := observe(root)
	if seen.stale() && (j.settings.IgnoreGeneration || budgetCannotCount(kind, root)) {
		root = atGeneration(root, seen.observed)
		seen = observation{}
	}
	result := j.asItStands(kind, root, contract)
	if result.Message == "" {
		result.Message = verdict(result.Verdict, "the status is "+sketch(root.child("status"))).Message
	}
	switch {
	case seen.stale() && manifest.BuiltIn(kind.Group):
		return seen.waiting()
	case seen.stale() && (result.Verdict == Ready || result.Verdict == Unknown):
		return seen.waiting().doubting(Behind)
	case seen.stale():
		// Some operators move observedGeneration only on success, so the old status holds the cause.
		return verdict(Waiting, seen.waiting().Message+"; last seen", result.Message).doubting(result.Doubt)
	case manifest.BuiltIn(kind.Group) && j.settings.BuiltInToo:
		return j.applyExpressions(root, result, kind)
	case manifest.BuiltIn(kind.Group):
		return result
	}
	result = j.applyExpressions(root, result, kind)
	if reason, unsettled := strings.CutSuffix(result.Message, settleIt); unsettled && j.settings.ReadyName != "" {
		result.Message = reason + strings.Replace(settleIt, "`ready`", j.settings.ReadyName, 1)
	}
	if result.Verdict == Waiting && result.Doubt == "" && blank(root["status"]) && isUntouched(root) {
		result.Doubt = Untouched
	}
	result.Unversioned = !seen.known && !blank(root["status"])
	return result
}

// asItStands judges the status without asking which generation it describes.
func (j *Judge) asItStands(kind schema.GroupKind, root fields, contract *Contract) Result {
	if manifest.BuiltIn(kind.Group) {
		return builtIn(kind, root)
	}
	awaited := contract != nil && contract.shown && blank(root["status"])
	if !j.withoutRules && !awaited {
		if result, decided := operatorRules.judge(kind, root); decided {
			return result
		}
	}
	return generic(root, contract)
}

func deleting(finalizers []string) Result {
	if len(finalizers) == 0 {
		return verdict(Waiting, "being deleted")
	}
	return verdict(Waiting, "being deleted; waiting for finalizers "+list(finalizers))
}
