package inside

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/crdlink/crdlink/internal/sandbox/node/layout"
)

// RemoveRoot removes a node's file system once input has ended, by when the IDs of this process are mapped.
func RemoveRoot(input io.Reader, root string) error {
	if filepath.Base(root) != layout.RootFolder {
		return fmt.Errorf("%s is not the file system of a sandbox's node", root)
	}
	if _, err := io.Copy(io.Discard, input); err != nil {
		return err
	}
	return os.RemoveAll(root)
}
