package manifest

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var newline = []byte("\n")

// cleanText returns data as UTF-8 with Unix line ends and no byte order marks.
func cleanText(name string, data []byte) ([]byte, error) {
	if len(data) > MaxBytes {
		return nil, fmt.Errorf("%s: larger than the limit of %d MiB; split it", name, MaxBytes>>20)
	}
	// A mark selects UTF-16. Other input is left as it is, so that invalid UTF-8 is refused below and not replaced.
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, fmt.Errorf("%s:1: not valid UTF-16; save it as UTF-8: %w", name, err)
	}
	data = bytes.ReplaceAll(data, []byte("\r\n"), newline)
	data = bytes.ReplaceAll(data, []byte("\r"), newline)
	// DOS tools end a file with Ctrl-Z.
	data = bytes.TrimSuffix(data, []byte{0x1a})

	clean := make([]byte, 0, len(data))
	dropMark := unicode.UTF8BOM.NewDecoder()
	number := 0
	for line := range bytes.Lines(data) {
		number++
		if !utf8.Valid(line) || bytes.ContainsFunc(line, isControl) {
			return nil, fmt.Errorf("%s:%d: not UTF-8 text; save the file as UTF-8, without control characters", name, number)
		}
		// Joined files carry a mark at the start of each.
		clean, _, _ = transform.Append(dropMark, clean, line) // the line is valid
	}
	return clean, nil
}

func isControl(r rune) bool { return r < ' ' && r != '\n' && r != '\t' }
