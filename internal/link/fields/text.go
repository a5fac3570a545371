package fields

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

const literal = `("(?:[^"\\]|\\.)*"|[^,\]"]*)`

var (
	position = regexp.MustCompile(`^\[(\d+)\]`)
	keyed    = regexp.MustCompile(`^\[(?:[\w-]*=` + literal + `,?)+\]`)
	keyPart  = regexp.MustCompile(`([\w-]*)=` + literal)
)

// Find reads a path as the API server words it, such as `.spec.containers[name="a"].env` or `spec.ports[0]`, for as far as
// object has it. It returns the text that it could not follow. Only the object can tell a dot in a key from one between two.
func Find(object any, text string) (path fieldpath.Path, rest string) {
	rest = "." + strings.TrimPrefix(text, ".")
	for at := object; rest != ""; {
		element, length := next(at, rest)
		child, found := ValueAt(at, fieldpath.Path{element})
		if length == 0 || !found {
			break
		}
		path = append(path, element)
		at, rest = child, rest[length:]
	}
	return path, rest
}

func next(at any, text string) (element fieldpath.PathElement, length int) {
	fields, isMap := at.(map[string]any)
	if !isMap {
		return Item(text)
	}
	for name := range fields {
		for _, written := range []string{"." + name, "[" + name + "]"} {
			rest, found := strings.CutPrefix(text, written)
			if found && len(written) > length && (rest == "" || rest[0] == '.' || rest[0] == '[') {
				element, length = fieldpath.FieldNameElement(name), len(written)
			}
		}
	}
	return element, length
}

// Item reads the name of a list item from the start of text: `[0]`, `[name="a"]` or `[="a"]`. Its length is zero if there is none.
func Item(text string) (fieldpath.PathElement, int) {
	if match := position.FindStringSubmatch(text); match != nil {
		i, _ := strconv.Atoi(match[1]) // too large a number names no item either way
		return fieldpath.IndexElement(i), len(match[0])
	}
	written := keyed.FindString(text)
	var key value.FieldList
	for _, part := range keyPart.FindAllStringSubmatch(written, -1) {
		parsed := value.NewValueInterface(parseLiteral(part[2]))
		if part[1] == "" {
			return fieldpath.PathElement{Value: &parsed}, len(written)
		}
		key = append(key, value.Field{Name: part[1], Value: parsed})
	}
	return fieldpath.PathElement{Key: &key}, len(written)
}

func parseLiteral(text string) (parsed any) {
	if unquoted, err := strconv.Unquote(text); err == nil {
		return unquoted
	}
	if !json.Valid([]byte(text)) || kjson.Unmarshal([]byte(text), &parsed) != nil {
		return text
	}
	return parsed
}
