package sandbox

import (
	"fmt"
	"io"
	"strings"
	"sync"
)

// One bad Stage can fail on thousands of objects, and the terminal belongs to the user's command.
const warningsPerStage, warningsInAll = 3, 30

// stageWarner returns a stages.Options.Warn that prints a bounded number of warnings, or nil if out is nil.
func stageWarner(out io.Writer) func(stage, message string) {
	if out == nil {
		return nil
	}
	var mu sync.Mutex
	shown := map[string]int{}
	total := 0
	return func(stage, message string) {
		mu.Lock()
		defer mu.Unlock()
		if total == warningsInAll || shown[stage] == warningsPerStage {
			return
		}
		shown[stage]++
		total++
		switch {
		case total == warningsInAll:
			message += " (no more warnings are shown; see `kubectl get events -A`)"
		case shown[stage] == warningsPerStage:
			message += " (no more are shown for this Stage; see `kubectl get events -A`)"
		}
		// A rule comes with its kind.
		if !strings.Contains(stage, " ") {
			stage = fmt.Sprintf("Stage %q", stage)
		}
		fmt.Fprintf(out, "warning: %s: %s\n", stage, message)
	}
}
