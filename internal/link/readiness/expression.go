package readiness

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/itchyny/gojq"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdlink/crdlink/internal/kube/jq"
	"github.com/crdlink/crdlink/internal/kube/manifest"
)

const (
	// maxExpressionTime is a backstop for steps that are few but slow.
	maxExpressionTime = 2 * time.Second
	maxQuoted         = 80
)

// expression is a row's `ready` or `failed` argument.
type expression struct {
	argument, source string
	code             *jq.Expression
}

func compileExpression(argument, source string) (*expression, error) {
	if strings.TrimSpace(source) == "" {
		return nil, nil
	}
	code, err := jq.Compile(source)
	if err != nil {
		return nil, fmt.Errorf("%s is not a valid jq expression: %w%s of %q (an example: .status.phase == \"Running\")",
			argument, err, place(source, err), oneLine(source, maxMessage))
	}
	return &expression{argument, source, code}, nil
}

// place says where in source an error lies.
func place(source string, err error) string {
	// Errors past parsing have no offset, but end in the name at fault: "function not defined: f/0".
	name, _, _ := strings.Cut(err.Error()[strings.LastIndex(err.Error(), " ")+1:], "/")
	offset := strings.Index(source, name)
	if syntax, ok := errors.AsType[*gojq.ParseError](err); ok {
		offset = syntax.Offset - len(syntax.Token)
	}
	before := source[:min(max(offset, 0), len(source))]
	column := utf8.RuneCountInString(before[strings.LastIndex(before, "\n")+1:]) + 1
	if strings.Contains(source, "\n") {
		return fmt.Sprintf(", at line %d, column %d", strings.Count(before, "\n")+1, column)
	}
	return fmt.Sprintf(", at column %d", column)
}

// answer is what an expression gave for one object.
type answer struct {
	anyTrue, allTrue bool
	// faulty marks an error, or a value that is neither a boolean nor null.
	faulty bool
	text   string
}

func (e *expression) run(object any, isSecret bool) answer {
	var a answer
	gave := ""
	for output, err := range e.code.Run(object, maxExpressionTime) {
		switch {
		case errors.Is(err, jq.ErrCutOff):
			a.faulty = true
			gave = "an error: it was " + err.Error() + "; simplify it"
		case err != nil:
			// Iterating over a field that is not there yet is no fault of the expression.
			a.faulty = !strings.HasSuffix(err.Error(), "over: null")
			gave = "an error: " + oneLine(err.Error(), maxQuoted)
		case output == true:
			a.anyTrue = true
		case output == false, output == nil:
			gave = cmp.Or(gave, gojq.Preview(output))
		default:
			a.faulty = true
			gave = gojq.Preview(output) + ", but must give true or false"
		}
		if a.faulty {
			break
		}
	}
	switch {
	case isSecret && gave != "" && gave != "false" && gave != "null":
		gave = "neither true nor false"
	case gave == "" && a.anyTrue:
		a.allTrue, gave = true, "true"
	case gave == "":
		gave = "nothing"
	}
	a.text = e.gave(gave)
	return a
}

func (e *expression) gave(what string) string {
	return fmt.Sprintf("%s (%s) gave %s", e.argument, oneLine(e.source, maxQuoted), what)
}

// applyExpressions puts the row's expressions over the built-in result, whose message has the operator's reason.
func (j *Judge) applyExpressions(root fields, builtIn Result, kind schema.GroupKind) Result {
	if j.ready == nil && j.failed == nil {
		return builtIn
	}
	object := withIntegers[int](map[string]any(root))
	reason := strings.TrimSuffix(builtIn.Message, "; "+settleIt)
	if !manifest.BuiltIn(kind.Group) && (builtIn.Verdict == Unknown || blank(root["status"])) {
		reason = "the status is " + sketch(root.child("status"))
		if blank(root["status"]) {
			reason = noStatusYet
		}
	}
	withReason := func(v Verdict, text string) Result { return verdict(v, text+"; "+reason) }

	var failed answer
	if j.failed != nil {
		failed = j.failed.run(object, kind == manifest.SecretKind)
		if failed.anyTrue {
			return withReason(Failed, j.failed.gave("true"))
		}
	}
	result := builtIn
	if j.ready != nil {
		switch ready := j.ready.run(object, kind == manifest.SecretKind); {
		case ready.allTrue:
			result = verdict(Ready, ready.text)
		case ready.faulty:
			result = withReason(Unknown, ready.text)
		default:
			result = withReason(Waiting, ready.text)
		}
	}
	// A check for failure that cannot be made must not pass for one that found none.
	if failed.faulty && result.Verdict == Ready {
		return withReason(Unknown, failed.text)
	}
	return result
}
