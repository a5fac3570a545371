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
	root := filepath.Join(dir, layout.RootFolder)
	for attempt := 1; ; attempt++ {
		err := os.RemoveAll(dir)
		if _, missing := os.Lstat(root); err == nil || missing != nil || attempt == removeAttempts {
			return err
		}
		if attempt > 1 {
			time.Sleep(removePause)
		}
		if errors.Is(err, os.ErrPermission) {
			if err := removeAsNode(program, root); err != nil && attempt == removeAttempts-1 {
				return err
			}
		}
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
