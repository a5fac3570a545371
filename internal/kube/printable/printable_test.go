package printable_test

import (
	"testing"

	"github.com/crdlink/crdlink/internal/kube/printable"
)

func TestText(t *testing.T) {
	for _, test := range []struct{ name, text, want string }{
		{"colour", "\x1b[31mred", `\x1b[31mred`},
		{"window title", "\x1b]0;title\a", `\x1b]0;title\a`},
		{"overwriting", "failed\rready\b\x7f\x00", `failed\rready\b\x7f\x00`},
		{"C1 control", "\u009b2J", `\u009b2J`},
		{"C1 control as a byte", "\x9b2J", `\x9b2J`},
		{"bidi override and isolate", "a\u202eb\u2066c", `a\u202eb\u2066c`},
		{"line separator", "a\u2028b", `a\u2028b`},
		{"newlines and tabs stay", "a\n\tb", "a\n\tb"},
		{"languages and emoji stay", "é 日本 שלום 👩\u200d💻 \ufffd", "é 日本 שלום 👩\u200d💻 \ufffd"},
		{"a second pass changes nothing", `\x1b[31m`, `\x1b[31m`},
	} {
		if got := printable.Text(test.text); got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}

func TestLine(t *testing.T) {
	if got, want := printable.Line(" a\r\n\tb \x1b[2J\n"), `a b \x1b[2J`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
