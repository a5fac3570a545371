package container

import (
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// flagName is empty for a word that is no flag. Go's programs take one dash or two alike.
func flagName(word string) string {
	name, _, _ := strings.Cut(word, "=")
	if _, err := strconv.ParseFloat(name, 64); err == nil || !strings.HasPrefix(name, "-") {
		return ""
	}
	return strings.TrimLeft(name, "-")
}

// WithoutFlags returns args, less each flag that is among words. The words before a "--" are a debugger's own.
func WithoutFlags(args, words []string) (kept, dropped []string) {
	// takesValue has a key for each flag that is given.
	takesValue := map[string]bool{}
	for i, word := range words {
		if word == "--" {
			clear(takesValue)
		} else if name := flagName(word); name != "" {
			takesValue[name] = strings.Contains(word, "=") || isValue(words, i+1)
		}
	}
	for i := 0; i < len(args); i++ {
		hasValue, given := takesValue[flagName(args[i])]
		switch {
		case args[i] == "--":
			return append(kept, args[i:]...), dropped
		case !given:
			kept = append(kept, args[i])
		case hasValue && !strings.Contains(args[i], "=") && isValue(args, i+1):
			dropped = append(dropped, args[i], args[i+1])
			i++
		default:
			dropped = append(dropped, args[i])
		}
	}
	return kept, dropped
}

func isValue(words []string, i int) bool {
	return i < len(words) && words[i] != "--" && flagName(words[i]) == ""
}

var leaderElectionFlags = sets.New("leader-elect", "enable-leader-election", "leader-election", "leader-election-enabled", "enable-leader-elect")

// WithoutLeaderElection turns it off, since controller-runtime looks for the Lease's namespace in a file that only a pod has.
// It also returns the flag that it changed, if any.
func WithoutLeaderElection(args []string) (_ []string, changed string) {
	args = slices.Clone(args)
	for i, arg := range args {
		flag, value, hasValue := strings.Cut(arg, "=")
		on, _ := strconv.ParseBool(value)
		if leaderElectionFlags.Has(flagName(arg)) && (on || !hasValue) {
			args[i] = flag + "=false"
			changed = flag
		}
	}
	return args, changed
}
