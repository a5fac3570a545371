package apply

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// These keep a refusal within a screen. The server may quote a whole pod template, or a diff of one.
const (
	maxCauses      = 5
	maxValueLength = 60
	maxCauseLength = 400
	maxLength      = 1000
)

// describe words the server's refusal of this object, with the way round it if there is one.
func (w *write) describe(err error) *Failure {
	failure := Classify(err)
	causes := causesOf(err)
	switch {
	case w.isSecret():
		failure.Message = secretRefusal(err, w.body)
	case len(causes) > 0 && !saysAny(failure.Message, []string{"denied the request", "denied request"}):
		failure.Message = briefly(causes)
	}
	failure.Message = shorten(failure.Message, maxLength)
	if isAboutOurObject(err) && unknownField.MatchString(err.Error()) {
		failure.Message += "; correct it, or have unknown fields dropped with " + w.Advise(w.Ref, "validate", "'warn'")
	}
	return failure
}

func causesOf(err error) []metav1.StatusCause {
	refusal, isStatus := errors.AsType[*apierrors.StatusError](err)
	if !isStatus || !apierrors.IsInvalid(err) || refusal.Status().Details == nil {
		return nil
	}
	return refusal.Status().Details.Causes
}

func briefly(causes []metav1.StatusCause) string {
	var described []string
	for _, cause := range causes {
		// This one only says that the others kept the CRD's rules from running.
		if strings.Contains(cause.Message, "some validation rules were not checked") {
			continue
		}
		message, _, _ := strings.Cut(cause.Message, "\n")
		text := strings.TrimPrefix(cause.Field+": "+shorten(withoutLongValue(message), maxCauseLength), "<nil>: ")
		if !slices.Contains(described, text) {
			described = append(described, text)
		}
	}
	if len(described) > maxCauses {
		described = append(described[:maxCauses], fmt.Sprintf("and %d more", len(described)-maxCauses))
	}
	return strings.Join(described, "; ")
}

// withoutLongValue takes the value out of "Invalid value: VALUE: reason".
func withoutLongValue(message string) string {
	kind, rest, _ := strings.Cut(message, " value: ")
	var value json.RawMessage
	length := 0
	if json.NewDecoder(strings.NewReader(rest)).Decode(&value) == nil {
		length = len(value)
	} else {
		length = strings.LastIndex(rest, "}: ") + 1 // older servers print Go values
	}
	if length <= maxValueLength {
		return message
	}
	return kind + " value" + rest[length:]
}

func shorten(text string, limit int) string {
	if letters := []rune(text); len(letters) > limit {
		return string(letters[:limit]) + "…"
	}
	return text
}
