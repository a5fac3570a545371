package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/crdlink/crdlink/internal/kube/printable"
	"github.com/crdlink/crdlink/internal/link/readiness"
	"github.com/crdlink/crdlink/internal/link/row"
)

// progress prints a line for each change. On a terminal, what is still awaited is instead redrawn in place, below those lines.
type progress struct {
	out io.Writer
	// terminal is nil for plain lines.
	terminal *os.File
	started  time.Time

	mu      sync.Mutex
	changes row.ChangeLog
	panel   []string
}

func newProgress(out io.Writer) *progress {
	p := &progress{out: out, started: time.Now()}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" && os.Getenv("CI") == "" {
		p.terminal = file
	}
	return p
}

// refresh is how soon the display wants to be shown again even if nothing changes.
func (p *progress) refresh() time.Duration {
	if p.terminal == nil {
		return time.Hour
	}
	return time.Second
}

func (p *progress) log(line string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.draw([]string{line}, p.panel)
}

func (p *progress) show(state row.State) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.terminal == nil {
		p.draw(p.changes.Lines(state), nil)
		return
	}
	// Only what is done scrolls up.
	items := state.Items()
	for i, item := range items {
		items[i].Transient = item.Transient || item.Verdict != readiness.Ready
	}
	p.draw(p.changes.Lines(state.WithOnly(items)), p.layOut(state))
}

func (p *progress) layOut(state row.State) []string {
	awaited := state.Awaited()
	if len(awaited) == 0 {
		return nil
	}
	width, height, err := term.GetSize(int(p.terminal.Fd()))
	if err != nil || width < 20 || height < 6 {
		width, height = 80, 24
	}
	all := len(state.Items())
	panel := []string{fmt.Sprintf("%d of %d ready, %s", all-len(awaited), all, time.Since(p.started).Truncate(time.Second))}
	shown := min(len(awaited), height-4)
	for _, item := range awaited[:shown] {
		panel = append(panel, "  "+printable.Line(item.String()))
	}
	if shown < len(awaited) {
		panel = append(panel, fmt.Sprintf("  and %d more", len(awaited)-shown))
	}
	for i, line := range panel {
		if letters := []rune(line); len(letters) >= width {
			panel[i] = string(letters[:width-2]) + "…"
		}
	}
	return panel
}

func (p *progress) draw(lines, panel []string) {
	var text strings.Builder
	if len(p.panel) > 0 {
		fmt.Fprintf(&text, "\r\x1b[%dA\x1b[J", len(p.panel)) // up, and clear to the end
	}
	for _, line := range append(lines, panel...) {
		text.WriteString(printable.Text(line) + "\n")
	}
	p.panel = panel
	_, _ = io.WriteString(p.out, text.String())
}

func (p *progress) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.draw(nil, nil)
}
