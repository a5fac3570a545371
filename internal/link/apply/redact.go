package apply

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

const (
	redacted = "[redacted]"
	// minRun is the shortest part of a value that gives a word away. Shorter ones are all over any text.
	minRun = 4
)

// redact hides each word of somebody else's text that may come from the Secret in body. Text that has been cut, quoted or put in another case is found too.
func redact(text string, body []byte) string {
	var secret map[string]any
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	if decoder.Decode(&secret) != nil {
		return redacted
	}
	var content secretContent
	content.addFields(secret)
	metadata, _ := secret["metadata"].(map[string]any)
	words := strings.Fields(text)
	for i, word := range words {
		bare := strings.TrimFunc(word, isSeparator)
		if bare != metadata["name"] && bare != metadata["namespace"] && content.mayHold(word) {
			words[i] = redacted
		}
	}
	return strings.Join(slices.CompactFunc(words, func(a, b string) bool { return a == redacted && b == redacted }), " ")
}

// secretContent is a Secret's keys and values, in lower case, in each form in which they might be echoed.
type secretContent struct {
	text strings.Builder
}

var (
	// identifying fields say which Secret it is, and nothing more.
	identifying = []string{"apiVersion", "kind", "name", "namespace", "immutable"}
	// The names of standard fields give nothing away.
	standard = []string{"data", "stringData", "type", "labels", "annotations"}
)

// addFields takes the fields of a Secret or its metadata. A mistyped or misplaced one is just as secret as data.
func (c *secretContent) addFields(fields map[string]any) {
	for key, value := range fields {
		inner, isMap := value.(map[string]any)
		switch {
		case key == "metadata" && isMap:
			c.addFields(inner)
		case slices.Contains(identifying, key):
		case slices.Contains(standard, key):
			c.add(value)
		default:
			c.add(map[string]any{key: value})
		}
	}
}

func (c *secretContent) add(value any) {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for key, inner := range value {
			c.addForm(key)
			c.add(inner)
		}
	case []any:
		for _, inner := range value {
			c.add(inner)
		}
	default:
		text := fmt.Sprint(value)
		c.addForm(text)
		c.addForm(base64.StdEncoding.EncodeToString([]byte(text)))
		if decoded, err := base64.StdEncoding.DecodeString(text); err == nil {
			c.addForm(string(decoded))
		}
	}
}

func (c *secretContent) addForm(text string) { c.text.WriteString(" " + strings.ToLower(text) + " ") }

// escaped matches what quoting puts in place of a character, which would otherwise join the word that follows it.
var escaped = regexp.MustCompile(`\\(u[0-9a-f]{4}|x[0-9a-f]{2}|[nrt])`)

// mayHold is true of a word that shares a run of characters with the content, or that has a shorter word of the content in it.
func (c *secretContent) mayHold(word string) bool {
	content, word := c.text.String(), strings.ToLower(word)
	letters := []rune(word)
	for i := 0; i+minRun <= len(letters); i++ {
		if strings.Contains(content, string(letters[i:i+minRun])) {
			return true
		}
	}
	parts := strings.FieldsFunc(escaped.ReplaceAllString(word, " "), isSeparator)
	for short := range strings.FieldsFuncSeq(content, isSeparator) {
		if slices.Contains(parts, short) {
			return true
		}
	}
	return false
}

func isSeparator(char rune) bool { return !unicode.IsLetter(char) && !unicode.IsDigit(char) }
