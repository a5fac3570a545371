package apply

import (
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Failure is a failed request, fit to be shown.
type Failure struct {
	Message string
	// Retryable is set when the same request may succeed later with nobody's help.
	Retryable bool
	// KindMissing and NamespaceMissing say what the server did not find.
	KindMissing, NamespaceMissing bool
	// Immutable is set when only a new object can take the change.
	Immutable bool
}

func (f *Failure) Error() string { return f.Message }

// The status code cannot tell these apart, so the API server's wording has to.
var (
	// It reports a schema violation in an apply as an internal error.
	schemaViolations = []string{"failed to create typed patch object", "failed to create manager for existing fields", "failed to convert new object", "error decoding patch", "field not declared in schema"}
	// It refuses these as forbidden, though each passes by itself.
	passingRefusals = []string{
		"because it is being terminated",
		"while custom resource definition is terminating",
		"no new finalizers can be added if the object is being deleted",
		"error looking up service account",
		"no PriorityClass with name",
		"status unknown for quota",
		"not yet ready to handle request",
		"failed to configure binding: no params found",
		"failed to find resource referenced by paramKind",
	}
	immutable = []string{"pod updates may not change fields", "updates to statefulset spec for fields other than", "is immutable", "may not change once set", "cannot change roleRef"}
)

// The sandbox's egress router gives these reasons, which the API server reports as internal errors.
const (
	sandboxRefusal = "the sandbox does not connect to"
	// An admission webhook is about to be skipped for this reason, but a conversion webhook never is.
	simulatedPods = "because its pods are simulated"
)

var patchPreamble = regexp.MustCompile(`^failed to create typed patch object \(.*?\): `)

// Classify decides what a failed write means.
func Classify(err error) *Failure {
	failure := &Failure{Message: strings.Join(strings.Fields(err.Error()), " ")}
	says := func(phrases ...string) bool { return saysAny(failure.Message, phrases) }
	var answer apierrors.APIStatus
	if known, isFailure := errors.AsType[*Failure](err); isFailure {
		return known
	}
	if !errors.As(err, &answer) {
		failure.Retryable = true // the server was not reached
		return failure
	}
	switch status := answer.Status(); {
	case says(sandboxRefusal), says("conversion webhook for") && says(simulatedPods):
	case says(schemaViolations...):
		failure.Message = patchPreamble.ReplaceAllString(failure.Message, "does not fit its schema: ")
	case says("denied the request", "denied request") && !says(passingRefusals...):
		failure.Immutable = says(immutable...)
	case says(passingRefusals...):
		failure.Retryable = true
	case says(immutable...):
		failure.Immutable = true
	case status.Code == http.StatusNotFound:
		failure.Retryable = true
		failure.NamespaceMissing = status.Details != nil && status.Details.Kind == "namespaces"
		failure.KindMissing = !failure.NamespaceMissing
	default:
		failure.Retryable = status.Code >= http.StatusInternalServerError ||
			slices.Contains([]int32{http.StatusConflict, http.StatusTooManyRequests, http.StatusRequestTimeout}, status.Code)
	}
	return failure
}
