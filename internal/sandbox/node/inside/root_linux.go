package inside

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/crdlink/crdlink/internal/sandbox/node/layout"
)

// Paths in the node.
const (
	sharedFolder    = "/run/crdlink"
	toolsFolder     = "/opt/crdlink/tools"
	ownProgram      = "/opt/crdlink/crdlink-sandbox"
	manifestsFolder = "/etc/kubernetes/manifests"
)

func shared(name string) string { return filepath.Join(sharedFolder, name) }

// fromHost is all that the node sees of the host's files, and it can write to none of them. So a hostPath volume changes nothing there.
var fromHost = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib64", "/nix",
	"/etc/alternatives", "/etc/ld.so.cache", "/etc/ssl", "/etc/pki", "/etc/ca-certificates", "/etc/protocols", "/etc/services", "/etc/os-release",
}

var devices = []string{"null", "zero", "full", "random", "urandom", "tty"}

// bind is a file or folder of the host, at a path in the node.
type bind struct {
	source   *os.File
	target   string
	writable bool
}

// enterRoot leaves the host's file system for the node's own.
func enterRoot(settings layout.Settings) error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("making the mounts private: %w", err)
	}
	// Until it has become the node's root, this process can reach what its user can.
	binds, err := openBinds(settings)
	for _, one := range binds {
		defer one.source.Close()
	}
	if err != nil {
		return err
	}
	root := filepath.Join(settings.Dir, layout.RootFolder)
	if err := errors.Join(unix.Mount(root, root, "", unix.MS_BIND, ""), os.Chdir(root)); err != nil {
		return fmt.Errorf("mounting %s: %w", root, err)
	}
	if err := errors.Join(syscall.Setgroups(nil), syscall.Setresgid(0, 0, 0), syscall.Setresuid(0, 0, 0)); err != nil {
		return fmt.Errorf("becoming the node's root: %w", err)
	}
	unix.Umask(0o022)
	if err := mountSystemFolders(); err != nil {
		return err
	}
	for _, one := range binds {
		if err := one.mount(); err != nil {
			return fmt.Errorf("mounting %s: %w", one.source.Name(), err)
		}
	}
	if err := errors.Join(unix.PivotRoot(".", "."), unix.Unmount(".", unix.MNT_DETACH), os.Chdir("/")); err != nil {
		return fmt.Errorf("changing the root: %w", err)
	}
	// The kubelet's mounts have to reach containers.
	return unix.Mount("", "/", "", unix.MS_REC|unix.MS_SHARED, "")
}

func openBinds(settings layout.Settings) (binds []bind, _ error) {
	var errs []error
	add := func(source, target string, writable bool) error {
		file, err := os.OpenFile(source, unix.O_PATH, 0)
		if err == nil {
			binds = append(binds, bind{file, target, writable})
		}
		return err
	}
	for _, path := range fromHost {
		if err := add(path, path, false); !errors.Is(err, fs.ErrNotExist) {
			errs = append(errs, err)
		}
	}
	for _, name := range devices {
		errs = append(errs, add("/dev/"+name, "/dev/"+name, true))
	}
	self, err := os.Executable()
	errs = append(errs, err,
		add(self, ownProgram, false), add(settings.Tools, toolsFolder, false),
		// conda's runc looks for its libraries where it was installed.
		add(settings.Tools, settings.Tools, false),
		// The kubelet only reads these. No pod gets a cgroup, so no limit is enforced.
		add("/sys/fs/cgroup", "/sys/fs/cgroup", false),
		add(filepath.Join(settings.Dir, layout.SharedFolder), sharedFolder, true), add(filepath.Join(settings.Dir, layout.ManifestsFolder), manifestsFolder, true))
	return binds, errors.Join(errs...)
}

// mountSystemFolders works in the current folder, which is to be the root.
func mountSystemFolders() error {
	const plain = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC
	for _, m := range []struct {
		target, kind string
		flags        uintptr
		options      string
	}{
		{"proc", "proc", plain, ""},
		{"sys", "sysfs", plain | unix.MS_RDONLY, ""},
		{"run", "tmpfs", unix.MS_NOSUID, "mode=755"},
		{"dev", "tmpfs", unix.MS_NOSUID, "mode=755"},
		{"dev/shm", "tmpfs", plain, ""},
		{"dev/mqueue", "mqueue", plain, ""},
		{"dev/pts", "devpts", unix.MS_NOSUID | unix.MS_NOEXEC, "newinstance,ptmxmode=0666"},
	} {
		if err := errors.Join(os.MkdirAll(m.target, 0o755), unix.Mount(m.kind, m.target, m.kind, m.flags, m.options)); err != nil {
			return fmt.Errorf("mounting /%s: %w", m.target, err)
		}
	}
	var errs []error
	for _, folder := range []string{"root", "tmp", "var/lib", "var/log"} {
		errs = append(errs, os.MkdirAll(folder, 0o755))
	}
	return errors.Join(append(errs, os.Chmod("tmp", fs.ModeSticky|0o777),
		os.Symlink("../run", "var/run"), os.Symlink("pts/ptmx", "dev/ptmx"), os.Symlink("/proc/self/fd", "dev/fd"))...)
}

func (b bind) mount() error {
	target := "." + b.target
	info, err := b.source.Stat()
	switch {
	case err != nil:
	case info.IsDir():
		err = os.MkdirAll(target, 0o755)
	default:
		err = errors.Join(os.MkdirAll(filepath.Dir(target), 0o755), os.WriteFile(target, nil, 0o644))
	}
	if err == nil {
		err = unix.Mount(fmt.Sprint("/proc/self/fd/", b.source.Fd()), target, "", unix.MS_BIND|unix.MS_REC, "")
	}
	if err != nil || b.writable {
		return err
	}
	return unix.MountSetattr(unix.AT_FDCWD, target, unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
}

// chooseSnapshotter copies layers where they cannot be overlaid, as on a folder that is an overlay itself.
func chooseSnapshotter() string {
	const trial = "/var/lib/overlay-trial"
	for _, folder := range []string{"lower", "upper", "work", "merged"} {
		_ = os.MkdirAll(filepath.Join(trial, folder), 0o700) // the mount fails without it
	}
	options := fmt.Sprintf("lowerdir=%[1]s/lower,upperdir=%[1]s/upper,workdir=%[1]s/work,userxattr", trial)
	// An overlay mounts without these attributes, but cannot unpack every layer.
	hasAttributes := unix.Setxattr(trial+"/upper", "user.trial", nil, 0) == nil
	if !hasAttributes || unix.Mount("overlay", trial+"/merged", "overlay", 0, options) != nil || unix.Unmount(trial+"/merged", 0) != nil {
		return "native"
	}
	return "overlayfs"
}
