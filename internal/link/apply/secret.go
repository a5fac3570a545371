package apply

import (
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const seeServersWords = "`kubectl apply --server-side --dry-run=server` shows the server's words, which may quote the Secret"

var (
	// admissionPreamble names a webhook or a policy, before its own words.
	admissionPreamble = regexp.MustCompile(`^.*?(denied the request|denied request|failed calling webhook "[^"]*"):?`)
	// secretField finds the standard part of a field's path, which stops short of any key.
	secretField = regexp.MustCompile(`(?:^|: |errors: )\.?(data|stringData|type|immutable|metadata(?:\.(?:name|namespace|labels|annotations|finalizers|ownerReferences))?)\b`)
)

// secretMistakes lead from the API server's words to ours. FIELD stands for the part of the Secret at fault.
var secretMistakes = []struct{ phrase, advice string }{
	{"field not declared in schema", "it has a field that a Secret does not have; check the spelling, and that its keys are indented under data or stringData"},
	{"expected string", "a value under FIELD is not a string; put it in quotes"},
	{"expected map", "FIELD is not a map; write it as key: value lines, with a space after each colon"},
	{"expected boolean", "FIELD is neither true nor false; write it without quotes"},
	{"illegal base64", "a value under data is not base64; encode it, or move it to stringData"},
	{"a valid config key", "a key under data or stringData has more than letters, digits, '-', '_' and '.'; put a space after its colon, or rename it"},
	{"field is immutable", "FIELD cannot be changed"},
	{"RFC 1123", "FIELD is not a valid name; use lower-case letters, digits, '-' and '.'"},
	{"Too long", "FIELD is too long; shorten it, or split the Secret"},
}

// secretRefusal says why the Secret in body was not applied, and quotes none of it.
func secretRefusal(err error, body []byte) string {
	message := strings.Join(strings.Fields(err.Error()), " ")
	var answer apierrors.APIStatus
	if !errors.As(err, &answer) {
		return message
	}
	if preamble := admissionPreamble.FindString(message); preamble != "" && !saysAny(preamble, schemaViolations) && !strings.Contains(preamble, " is invalid: ") {
		return preamble + " " + redact(message[len(preamble):], body)
	}
	switch status := answer.Status(); {
	case status.Code == http.StatusUnprocessableEntity && status.Details != nil && len(status.Details.Causes) > 0:
		return describeCauses(status.Details.Causes)
	case status.Code == http.StatusUnprocessableEntity, status.Code == http.StatusBadRequest, saysAny(message, schemaViolations):
		return describeMistake(patchPreamble.ReplaceAllString(message, ""))
	case slices.Contains([]int32{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusTooManyRequests}, status.Code):
		return message // about the request, not its content
	}
	return redact(message, body)
}

func describeCauses(causes []metav1.StatusCause) string {
	var described []string
	for _, cause := range causes {
		text := describeMistake(cause.Field + ": " + cause.Message)
		if cause.Type == metav1.CauseTypeFieldValueRequired {
			text = cause.Field + " is required; add it" // what is missing is no part of the Secret
		}
		if !slices.Contains(described, text) {
			described = append(described, text)
		}
	}
	return strings.Join(described, "; ")
}

func describeMistake(message string) string {
	field := "a field"
	if match := secretField.FindStringSubmatch(message); match != nil {
		field = match[1]
	}
	for _, mistake := range secretMistakes {
		if strings.Contains(message, mistake.phrase) {
			return strings.ReplaceAll(mistake.advice, "FIELD", field)
		}
	}
	return "the API server finds " + field + " invalid; " + seeServersWords
}

func saysAny(message string, phrases []string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(message, phrase) })
}
