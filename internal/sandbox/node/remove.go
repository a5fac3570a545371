package node

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/crdlink/crdlink/internal/sandbox/node/layout"
)

// The processes of a node that was killed may go on writing for a moment.
const removeAttempts, removePause = 50, 100 * time.Millisecond

// RemoveFolder removes a sandbox's. If it has had a real node, program, which is crdlink-sandbox, removes the files of subordinate users from a user namespace.
func RemoveFolder(program, dir string) error {
	// The rest goes last, since a later sweep knows the folder by its lock file.
	if err := removeRoot(program, filepath.Join(dir, layout.RootFolder)); err != nil {
		return err
	}
	return os.RemoveAll(dir)
}

func removeRoot(program, root string) error {
	if _, err := os.Lstat(root); err != nil {
		return nil //nolint:nilerr // it has had no real node
	}
	for attempt := 1; ; attempt++ {
		err := os.RemoveAll(root)
		if errors.Is(err, os.ErrPermission) {
			err = removeAsNode(program, root)
		}
		if err == nil || attempt == removeAttempts {
			return err
		}
		time.Sleep(removePause)
	}
}

func removeAsNode(program, root string) error {
	ids, err := idsOfUser()
	if err != nil {
		return err
	}
	var output strings.Builder
	cmd := exec.Command(program, layout.RemoveCommand, root)
	cmd.Stderr = &output
	input, err := ids.start(cmd, userNamespace)
	if err == nil {
		err = errors.Join(input.Close(), cmd.Wait())
	}
	if err != nil {
		return fmt.Errorf("removing %s: %w: %s", root, err, strings.TrimSpace(output.String()))
	}
	return nil
}
