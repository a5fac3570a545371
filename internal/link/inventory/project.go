package inventory

import (
	"os"
	"path/filepath"
)

// ProjectAt names the project that a file or folder defines: $CRDLINK_PROJECT, else its real path.
func ProjectAt(path string) string {
	if name := os.Getenv("CRDLINK_PROJECT"); name != "" {
		return name
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}
