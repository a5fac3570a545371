// Package printable makes text from a cluster or a file safe to show in a terminal.
package printable

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Text spells out what a terminal would obey rather than show, as Go does in a quoted string: `\x1b[31m`, `\r`, `\u202e`.
// It keeps newlines and tabs. It leaves backslashes alone, so a second pass changes nothing.
func Text(text string) string {
	var shown strings.Builder
	for text != "" {
		char, size := utf8.DecodeRuneInString(text)
		switch {
		case char == utf8.RuneError && size == 1:
			// To a terminal that is not in UTF-8 mode, a stray byte such as 0x9b is a control.
			fmt.Fprintf(&shown, `\x%02x`, text[0])
		case isControl(char):
			shown.WriteString(strings.Trim(strconv.QuoteRuneToASCII(char), "'"))
		default:
			shown.WriteString(text[:size])
		}
		text = text[size:]
	}
	return shown.String()
}

// Line is Text on one line: each run of white space becomes one space.
func Line(text string) string {
	return Text(strings.Join(strings.Fields(text), " "))
}

func isControl(char rune) bool {
	return char != '\n' && char != '\t' && unicode.In(char, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}
