package node

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/crdlink/crdlink/internal/sandbox/node/layout"
)

// lack is something that a host needs, and the command that mends it.
type lack struct{ problem, remedy string }

func (l *lack) Error() string { return l.problem + "\n    " + l.remedy }

// host is what CheckHost looks at.
type host struct {
	files    fs.FS
	isRoot   bool
	kernel   string
	onPath   func(program string) bool
	idsErr   error
	opensTun bool
}

// CheckHost names all that this machine lacks for real pods.
func CheckHost(offline bool) error {
	if runtime.GOOS != "linux" {
		return errors.New("real pods need Linux; on this system, use kind (https://kind.sigs.k8s.io), or leave out --pods=real")
	}
	h := host{files: os.DirFS("/"), isRoot: os.Getuid() == 0, opensTun: unix.Access("/dev/net/tun", unix.R_OK|unix.W_OK) == nil}
	h.kernel = h.read("proc/sys/kernel/osrelease")
	h.onPath = func(program string) bool {
		_, err := exec.LookPath(program)
		return err == nil
	}
	_, h.idsErr = idsOfUser()
	lacks := h.lacks(offline)
	if len(lacks) == 0 {
		lacks = tryNamespaces()
	}
	if len(lacks) == 0 {
		return nil
	}
	return fmt.Errorf("this machine cannot run real pods yet, and nothing was started:\n  %s", strings.Join(lacks, "\n  "))
}

func (h host) read(name string) string {
	text, _ := fs.ReadFile(h.files, name) // a setting that the kernel does not have restricts nothing
	return strings.TrimSpace(string(text))
}

func (h host) lacks(offline bool) (found []string) {
	add := func(lacking bool, problem, remedy string) {
		if lacking {
			found = append(found, (&lack{problem, remedy}).Error())
		}
	}
	var major, minor int
	_, _ = fmt.Sscanf(h.kernel, "%d.%d", &major, &minor) // one that cannot be read is tried
	add(major > 0 && major*1000+minor < 5013, "Linux "+h.kernel+" is too old for kube-proxy's nftables", "upgrade to Linux 5.13 or later")
	add(h.read("proc/sys/user/max_user_namespaces") == "0", "user namespaces are turned off", "sudo sysctl -w user.max_user_namespaces=15000")
	if !h.isRoot {
		add(h.read("proc/sys/kernel/unprivileged_userns_clone") == "0", "only root may make user namespaces", "sudo sysctl -w kernel.unprivileged_userns_clone=1")
		add(h.read("proc/sys/kernel/apparmor_restrict_unprivileged_userns") == "1", "AppArmor restricts user namespaces", "sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0")
		add(!h.onPath("newuidmap") || !h.onPath("newgidmap"), "newuidmap and newgidmap are not installed", "sudo apt-get install uidmap    # or: sudo dnf install shadow-utils")
	}
	if h.idsErr != nil {
		found = append(found, h.idsErr.Error())
	}
	add(!h.hasSystemProgram("nft"), "nft is not installed", "sudo apt-get install nftables    # or: sudo dnf install nftables")
	add(!h.hasSystemProgram("mount"), "mount is not installed", "sudo apt-get install mount    # or: sudo dnf install util-linux")
	add(!offline && !h.opensTun, "you may not open /dev/net/tun, which the uplink needs", "sudo modprobe tun && sudo chmod 666 /dev/net/tun    # or use --offline")
	return found
}

func (h host) hasSystemProgram(name string) bool {
	return slices.ContainsFunc(layout.SystemPath, func(folder string) bool {
		_, err := fs.Stat(h.files, filepath.Join(folder[1:], name))
		return err == nil
	})
}

// tryNamespaces finds what no setting shows, such as the seccomp profile of a container.
func tryNamespaces() []string {
	ids, err := idsOfUser()
	// A shell would change its own IDs on finding them half mapped.
	cmd := exec.Command("cat")
	var input io.Closer
	if err == nil {
		input, err = ids.start(cmd, allNamespaces)
	}
	if err == nil {
		err = errors.Join(input.Close(), cmd.Wait())
	}
	if err != nil {
		return []string{(&lack{err.Error(), "inside a container, start that with --privileged"}).Error()}
	}
	return nil
}
