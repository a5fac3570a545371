package inside

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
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
	mounts, mountsErr := withReadOnlySys(spec["mounts"])
	spec["mounts"] = mounts
	text, wholeErr := json.Marshal(spec)
	if err := errors.Join(err, mountsErr, wholeErr); err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o644)
}

// withReadOnlySys is for privileged containers, whose writable /sys the kernel would refuse.
func withReadOnlySys(text json.RawMessage) (json.RawMessage, error) {
	var mounts []map[string]json.RawMessage
	if err := json.Unmarshal(text, &mounts); err != nil {
		return nil, err
	}
	for _, mount := range mounts {
		if kind := string(mount["type"]); kind == `"sysfs"` || kind == `"cgroup"` {
			mount["options"] = json.RawMessage(`["nosuid", "noexec", "nodev", "ro"]`)
		}
	}
	return json.Marshal(mounts)
}
