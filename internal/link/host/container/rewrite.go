package container

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Rewriter turns the paths and ports that a container is given into those of its process.
type Rewriter struct {
	// Root is the folder that stands for the container's "/".
	Root       string
	MountPaths []string
	Ports      map[int32]int32
}

var (
	// absolutePath also finds one in a list, or after a flag's name. The two slashes of a URL start none, unless it is a file's.
	absolutePath = regexp.MustCompile(`(^|file://|[=,:;\s"'])(/[^/=,:;\s"'][^=,:;\s"']*)`)
	// Only a value that is meant for listening is changed, since a number may be anything.
	listeningName = regexp.MustCompile(`(?i)port|addr|bind|listen`)
	listeningOn   = regexp.MustCompile(`^((?:0\.0\.0\.0|127\.0\.0\.1|localhost|\[::\])?:)?(\d+)$`)
)

// Value rewrites that of a flag or a variable.
func (r Rewriter) Value(name, value string) string {
	if match := listeningOn.FindStringSubmatch(value); match != nil && listeningName.MatchString(name) {
		port, _ := strconv.ParseInt(match[2], 10, 32) // one that is too large is no port
		if moved, isMoved := r.Ports[int32(port)]; isMoved {
			return fmt.Sprint(match[1], moved)
		}
	}
	return absolutePath.ReplaceAllStringFunc(value, func(found string) string {
		match := absolutePath.FindStringSubmatch(found)
		if !r.isMounted(path.Clean(match[2])) {
			return found
		}
		return match[1] + r.Root + match[2]
	})
}

// isMounted also holds for a folder with a mount in it.
func (r Rewriter) isMounted(name string) bool {
	return slices.ContainsFunc(r.MountPaths, func(mount string) bool {
		return strings.HasPrefix(name+"/", mount+"/") || strings.HasPrefix(mount, name+"/")
	})
}

// Args rewrites the values among them, be they after a flag's "=" or in the next word.
func (r Rewriter) Args(args []string) []string {
	rewritten := make([]string, len(args))
	for i, arg := range args {
		flag, value, hasValue := strings.Cut(arg, "=")
		switch {
		case hasValue && flagName(arg) != "":
			rewritten[i] = flag + "=" + r.Value(flag, value)
		case i > 0 && !strings.Contains(args[i-1], "="):
			rewritten[i] = r.Value(flagName(args[i-1]), arg)
		default:
			rewritten[i] = r.Value("", arg)
		}
	}
	return rewritten
}
