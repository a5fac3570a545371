package node

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"strings"
)

const (
	// idCount covers the users that images name, up to nobody and beyond.
	idCount = 65536
	// idsForRoot starts a range that no distribution gives out.
	idsForRoot = 1879048192 - 2*idCount
)

// idMap says who the node's users are on the host. Its root is never the host's, who could change sysctls and cgroups from any namespace.
type idMap struct {
	// uids and gids hold the lines of /proc/PID/uid_map: the first ID inside, the first outside, and a count.
	uids, gids [][3]int
}

func idsOfUser() (idMap, error) {
	if os.Getuid() == 0 {
		all := [][3]int{{0, idsForRoot, idCount + 1}}
		return idMap{all, all}, nil
	}
	name := strconv.Itoa(os.Getuid())
	if account, err := user.Current(); err == nil {
		name = account.Username
	}
	uids, uidsErr := subordinateRange("/etc/subuid", name)
	gids, gidsErr := subordinateRange("/etc/subgid", name)
	if uidsErr != nil || gidsErr != nil {
		return idMap{}, &lack{
			fmt.Sprintf("%s has no range of %d IDs in /etc/subuid and /etc/subgid", name, idCount),
			"sudo usermod --add-subuids 1000000000-1000065535 --add-subgids 1000000000-1000065535 " + name,
		}
	}
	return idMap{[][3]int{{0, os.Getuid(), 1}, uids}, [][3]int{{0, os.Getgid(), 1}, gids}}, nil
}

func subordinateRange(file, name string) ([3]int, error) {
	text, err := os.ReadFile(file)
	for line := range strings.Lines(string(text)) {
		owner, numbers, _ := strings.Cut(strings.TrimSpace(line), ":")
		var first, count int
		if _, err := fmt.Sscanf(numbers, "%d:%d", &first, &count); err == nil && count >= idCount && (owner == name || owner == strconv.Itoa(os.Getuid())) {
			return [3]int{1, first, count}, nil
		}
	}
	return [3]int{}, errors.Join(err, os.ErrNotExist)
}

// giveToNode makes a file the node's root's.
func (m idMap) giveToNode(path string) error { return os.Chown(path, m.uids[0][1], m.gids[0][1]) }

// start runs cmd in new namespaces. It has to wait for its input, which is returned once its IDs are mapped.
func (m idMap) start(cmd *exec.Cmd, namespaces uintptr) (io.WriteCloser, error) {
	cmd.Env = []string{}
	cmd.SysProcAttr = inNamespaces(namespaces)
	input, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("making a user namespace: %w", err)
	}
	if err := errors.Join(writeMap(cmd.Process.Pid, "uid", m.uids), writeMap(cmd.Process.Pid, "gid", m.gids)); err != nil {
		_, _ = cmd.Process.Kill(), cmd.Wait()
		return nil, fmt.Errorf("mapping the IDs of a user namespace: %w", err)
	}
	return input, nil
}

func writeMap(pid int, kind string, lines [][3]int) error {
	var numbers []string
	for _, line := range lines {
		numbers = append(numbers, strconv.Itoa(line[0]), strconv.Itoa(line[1]), strconv.Itoa(line[2]))
	}
	if os.Getuid() == 0 { // whose map has one line
		return os.WriteFile(fmt.Sprintf("/proc/%d/%s_map", pid, kind), []byte(strings.Join(numbers, " ")), 0)
	}
	if output, err := exec.Command("new"+kind+"map", append([]string{strconv.Itoa(pid)}, numbers...)...).CombinedOutput(); err != nil {
		return fmt.Errorf("new%smap: %w: %s", kind, err, strings.TrimSpace(string(output)))
	}
	return nil
}
