package inside

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// EditBundle takes the arguments of `runc create`, and removes from the bundle that they name what a user namespace cannot have.
func EditBundle(args []string) error {
	i := slices.Index(args, "--bundle")
	if i < 0 || i+1 == len(args) {
		return nil
	}
	path := filepath.Join(args[i+1], "config.json")
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var spec, linux map[string]json.RawMessage
	if err := json.Unmarshal(text, &spec); err != nil {
		return err
	}
	if err := json.Unmarshal(spec["linux"], &linux); err != nil {
		return err
	}
	delete(linux, "cgroupsPath")
	delete(linux, "resources")
	spec["linux"], err = json.Marshal(linux)
	mounts, mountsErr := keepReadOnly(spec["mounts"])
	spec["mounts"] = mounts
	text, wholeErr := json.Marshal(spec)
	if err := errors.Join(err, mountsErr, wholeErr); err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o644)
}

// keepReadOnly is for a privileged container's /sys, which the kernel would refuse as writable,
// and for a hostPath among the host's own files, which runc would make writable.
func keepReadOnly(text json.RawMessage) (json.RawMessage, error) {
	var mounts []map[string]json.RawMessage
	if err := json.Unmarshal(text, &mounts); err != nil {
		return nil, err
	}
	for _, mount := range mounts {
		var kind, source string
		var options []string
		// A field that is absent stays empty.
		_, _, _ = json.Unmarshal(mount["type"], &kind), json.Unmarshal(mount["source"], &source), json.Unmarshal(mount["options"], &options)
		if kind == "sysfs" || kind == "cgroup" || filepath.IsAbs(source) && isOnReadOnlyMount(source) {
			options = slices.DeleteFunc(options, func(option string) bool { return option == "rw" })
			mount["options"], _ = json.Marshal(append(options, "ro"))
		}
	}
	return json.Marshal(mounts)
}

func isOnReadOnlyMount(path string) bool {
	const readOnly = 1 // ST_RDONLY
	var stat unix.Statfs_t
	return unix.Statfs(path, &stat) == nil && stat.Flags&readOnly != 0
}
