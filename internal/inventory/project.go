package inventory

import (
	"os"
	"path/filepath"
)

// ProjectAt names the project in a folder: $CRDLINK_PROJECT, else the folder's real path.
func ProjectAt(dir string) string {
	if name := os.Getenv("CRDLINK_PROJECT"); name != "" {
		return name
	}
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		return resolved
	}
	return dir
}
