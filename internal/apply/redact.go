package apply

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const redacted = "[redacted]"

// secretTexts returns each form in which a server or a webhook might echo a Secret's values, longest first.
func secretTexts(secret *unstructured.Unstructured) []string {
	var texts []string
	var collect func(value any)
	collect = func(value any) {
		switch value := value.(type) {
		case nil:
		case map[string]any:
			for _, inner := range value {
				collect(inner)
			}
		case []any:
			for _, inner := range value {
				collect(inner)
			}
		default:
			text := fmt.Sprint(value)
			forms := []string{text, base64.StdEncoding.EncodeToString([]byte(text))}
			if decoded, err := base64.StdEncoding.DecodeString(text); err == nil {
				forms = append(forms, string(decoded))
			}
			for _, form := range forms {
				// Messages are put on one line, and may be quoted, so each word is hidden by itself.
				for word := range strings.FieldsSeq(form) {
					quoted := strconv.Quote(word)
					texts = append(texts, word, quoted[1:len(quoted)-1])
				}
			}
		}
	}
	// A mistyped or misplaced key holds a value just as secret.
	for key, value := range secret.Object {
		if !slices.Contains([]string{"apiVersion", "kind", "metadata", "type", "immutable"}, key) {
			collect(value)
		}
	}
	slices.SortFunc(texts, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	return slices.Compact(texts)
}

// echoedValue matches the places where the API server prints what it was sent.
var echoedValue = regexp.MustCompile(`(, got )&?value\.valueUnstructured\{.*\}|(Invalid value: )"(?:[^"\\]|\\.)*"`)

func redact(message string, secrets []string) string {
	pairs := make([]string, 0, 2*len(secrets))
	for _, secret := range secrets {
		// A letter or two is all over any message, and would leave nothing to read.
		if len(secret) > 2 {
			pairs = append(pairs, secret, redacted)
		}
	}
	return echoedValue.ReplaceAllString(strings.NewReplacer(pairs...).Replace(message), "${1}${2}"+redacted)
}
