package manifest

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

var (
	bom     = []byte("\ufeff")
	newline = []byte("\n")
)

// cleanText returns data as UTF-8 with Unix line ends and no byte order marks.
func cleanText(name string, data []byte) ([]byte, error) {
	if len(data) > MaxBytes {
		return nil, fmt.Errorf("%s: larger than the limit of %d MiB; split it", name, MaxBytes>>20)
	}
	if bytes.HasPrefix(data, []byte{0xff, 0xfe}) || bytes.HasPrefix(data, []byte{0xfe, 0xff}) {
		var err error
		data, err = unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Bytes(data)
		if err != nil {
			return nil, fmt.Errorf("%s:1: not valid UTF-16; save it as UTF-8: %w", name, err)
		}
	}
	data = bytes.ReplaceAll(data, []byte("\r\n"), newline)
	data = bytes.ReplaceAll(data, []byte("\r"), newline)
	// Joined files carry a mark at the start of each.
	data = bytes.ReplaceAll(bytes.TrimPrefix(data, bom), []byte("\n\ufeff"), newline)
	// DOS tools end a file with Ctrl-Z.
	data = bytes.TrimSuffix(data, []byte{0x1a})

	number := 0
	for line := range bytes.Lines(data) {
		number++
		if !utf8.Valid(line) || bytes.ContainsFunc(line, isControl) {
			return nil, fmt.Errorf("%s:%d: not UTF-8 text; save the file as UTF-8, without control characters", name, number)
		}
	}
	return data, nil
}

func isControl(r rune) bool { return r < ' ' && r != '\n' && r != '\t' }
