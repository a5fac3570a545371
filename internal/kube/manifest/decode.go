package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	// Values come from v2, kubectl's parser, because v3 reads yes, no, on and off as strings.
	yaml11 "go.yaml.in/yaml/v2"
	// Only v3 tells the line of a value.
	yamlnode "go.yaml.in/yaml/v3"
)

// document is one decoded value, with the text that it came from.
type document struct {
	value  any
	origin Origin
	// text starts at line firstLine of the input. The items of a list have none.
	text      []byte
	firstLine int
}

func decode(name string, text []byte) ([]document, error) {
	documents, isJSON := decodeJSON(name, text)
	if !isJSON {
		documents = splitYAML(name, text)
	}
	aliases := newAliasBudget(text)
	for i := range documents {
		doc := &documents[i]
		var err error
		if !isJSON {
			if err := aliases.charge(*doc); err != nil {
				return nil, err
			}
			doc.value, err = decodeYAML(doc.text)
			if err != nil {
				return nil, doc.syntaxError(err)
			}
			if err := doc.checkIsOneObject(); err != nil {
				return nil, err
			}
		}
		doc.value, err = normalise(doc.value, 0)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", doc.origin, err)
		}
	}
	return documents, nil
}

// decodeJSON reads a stream of JSON values. YAML cannot: it knows neither streams nor all of JSON's escapes.
func decodeJSON(name string, text []byte) ([]document, bool) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var documents []document
	line, end := 1, 0
	for {
		var value any
		if err := decoder.Decode(&value); err != nil {
			return documents, errors.Is(err, io.EOF)
		}
		spaced := text[end:decoder.InputOffset()]
		body := bytes.TrimSpace(spaced)
		end += len(spaced)
		line += bytes.Count(spaced, newline)
		first := line - bytes.Count(body, newline)
		documents = append(documents, document{value, Origin{name, first}, body, first})
	}
}

// splitYAML cuts text at its document markers, and leaves out documents that hold only comments.
func splitYAML(name string, text []byte) []document {
	var documents []document
	var start, end, number int
	firstLine, contentLine := 1, 0
	cut := func(nextLine int) {
		if contentLine > 0 {
			documents = append(documents, document{origin: Origin{name, contentLine}, text: text[start:end], firstLine: firstLine})
		}
		start = end
		firstLine = nextLine
		contentLine = 0
	}
	for line := range bytes.Lines(text) {
		number++
		content := line
		if isMarker(line, "---") {
			cut(number)
			content = line[3:]
		}
		end += len(line)
		content = bytes.TrimSpace(content)
		switch {
		case isMarker(line, "..."), bytes.HasPrefix(line, []byte("%YAML")):
			end -= len(line)
			cut(number + 1)
			end += len(line)
			start = end
		case contentLine == 0 && len(content) > 0 && content[0] != '#':
			contentLine = number
		}
	}
	cut(0)
	return documents
}

func isMarker(line []byte, marker string) bool {
	rest, found := bytes.CutPrefix(line, []byte(marker))
	return found && (len(rest) == 0 || strings.IndexByte(" \t\n", rest[0]) >= 0)
}

// decodeYAML reads one document as YAML 1.1, as kubectl does.
func decodeYAML(text []byte) (any, error) {
	decoder := yaml11.NewDecoder(bytes.NewReader(text))
	var value any
	if err := decoder.Decode(&value); err != nil {
		return nil, err
	}
	// The parser ends a document at a line indented less than its first; the rest must not vanish.
	switch err := decoder.Decode(&undecoded{}); {
	case errors.Is(err, io.EOF):
		return value, nil
	case err != nil:
		return nil, err
	}
	return nil, errors.New(`a second document starts without a "---" line`)
}

// undecoded has a document parsed, but not its aliases expanded.
type undecoded struct{}

func (*undecoded) UnmarshalYAML(func(any) error) error { return nil }

func parseOnly(text []byte) error { return yaml11.Unmarshal(text, &undecoded{}) }

// checkIsOneObject catches files that were joined without a marker. Charts often repeat a key, so the last
// wins as in kubectl; but with a second apiVersion or kind at the top, a whole object would be lost.
func (d document) checkIsOneObject() error {
	seen := map[string]bool{}
	var margin []byte
	number := d.firstLine - 1
	for line := range bytes.Lines(d.text) {
		number++
		if number == d.origin.Line {
			margin = line[:len(line)-len(bytes.TrimLeft(line, " "))]
		}
		for _, key := range []string{"apiVersion", "kind"} {
			if rest, found := bytes.CutPrefix(line, margin); !found || !bytes.HasPrefix(rest, []byte(key+":")) {
				continue
			}
			if seen[key] {
				return fmt.Errorf(`%s: %q is given twice; put a "---" line between two objects`, Origin{d.origin.Source, number}, key)
			}
			seen[key] = true
		}
	}
	return nil
}

var (
	parserLine = regexp.MustCompile(`^line (\d+): `)
	// The parser quotes some values, and any of them may belong to a Secret.
	quotedValue = regexp.MustCompile("(?s)(anchor )'.*'|(decode !!\\w+ )`.*`|(invalid map key).*")
)

func (d document) syntaxError(err error) error {
	origin := d.origin
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	if match := parserLine.FindStringSubmatch(message); match != nil {
		line, _ := strconv.Atoi(match[1])
		message = message[len(match[0]):]
		// The parser counts from zero where its scanner counts from one.
		if strings.HasPrefix(message, "did not find expected") {
			line++
		}
		origin.Line = d.firstLine + min(line, bytes.Count(bytes.TrimRight(d.text, "\n"), newline)+1) - 1
	}
	advice := "check the indentation and quotes near this line"
	switch {
	case strings.HasPrefix(message, "unknown anchor"):
		advice = `put a value that starts with "*" in quotes, or define its anchor earlier in the same document`
	case bytes.HasPrefix(d.text, []byte("```")):
		advice = "remove the Markdown fence around it"
	case bytes.Contains(d.text, []byte("\u00a0")):
		advice = "replace its no-break spaces, which come from pasting, with plain ones"
	case bytes.Contains(d.text, []byte("{{")):
		advice += ", and render templates first"
	case bytes.Contains(d.text, []byte("\n\t")):
		advice = "indent with spaces, not tabs"
	}
	message = strings.TrimSpace(quotedValue.ReplaceAllString(message, "$1$2$3"))
	return fmt.Errorf("%s: not valid YAML: %s; %s", origin, message, advice)
}

// split turns the items of a list into documents, each with its own line where that can be found.
func (d document) split(items []any) []document {
	nodes := itemNodes(d.text)
	documents := make([]document, len(items))
	for i, item := range items {
		documents[i] = document{value: item, origin: d.origin}
		if len(nodes) == len(items) {
			documents[i].origin.Line = d.firstLine + nodes[i].Line - 1
		}
	}
	return documents
}

func itemNodes(text []byte) []*yamlnode.Node {
	var root yamlnode.Node
	if yamlnode.Unmarshal(text, &root) != nil || len(root.Content) == 0 {
		return nil
	}
	top := root.Content[0]
	if top.Kind == yamlnode.SequenceNode {
		return top.Content
	}
	for i := 0; i+1 < len(top.Content); i += 2 {
		if top.Content[i].Value == "items" {
			return top.Content[i+1].Content
		}
	}
	return nil
}
