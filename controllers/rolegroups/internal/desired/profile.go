package desired

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
)

// profile is the content of a ClusterEngineRuntimeProfile.
type profile struct {
	InitContainers []corev1.Container `json:"initContainers,omitempty"`
	Containers     []corev1.Container `json:"containers,omitempty"`
	Volumes        []corev1.Volume    `json:"volumes,omitempty"`
}

// CheckProfile names what is wrong with a profile, if anything.
func CheckProfile(source *rbg.ClusterEngineRuntimeProfile) error {
	_, err := readProfile(source.Spec)
	return err
}

func readProfile(spec rbg.ProfileSpec) (p profile, err error) {
	spec.UpdateStrategy = ""
	text, err := json.Marshal(spec)
	if err == nil {
		err = decodeStrictly(text, &p)
	}
	return p, cmp.Or(err, checkNames("container", slices.Concat(p.InitContainers, p.Containers), containerName), checkNames("volume", p.Volumes, volumeName))
}

func checkNames[T any](what string, items []T, name func(T) string) error {
	for i, item := range items {
		if name(item) == "" {
			return fmt.Errorf("a %s has no name; give it one", what)
		}
		if indexNamed(items, name(item), name) < i {
			return fmt.Errorf("two %ss are named %s; rename one", what, name(item))
		}
	}
	return nil
}

func containerName(c corev1.Container) string { return c.Name }

func volumeName(v corev1.Volume) string { return v.Name }

func indexNamed[T any](items []T, wanted string, name func(T) string) int {
	return slices.IndexFunc(items, func(item T) bool { return name(item) == wanted })
}

// appendMissing leaves out those whose names are taken.
func appendMissing[T any](items, added []T, name func(T) string) []T {
	for _, item := range added {
		if indexNamed(items, name(item), name) < 0 {
			items = append(items, item)
		}
	}
	return items
}

// withoutProfiles encodes what the role itself says. Hashes of it are stored, so its bytes may not change.
func (r *Role) withoutProfiles() []byte {
	entries, _ := json.Marshal(r.spec.EngineRuntimes) // they came from JSON
	return slices.Concat(r.Plain.encoded, entries)
}

// addProfiles sets MissingProfile, and returns an error only for the role's own faults.
func (r *Role) addProfiles(s *shape) error {
	if len(r.spec.EngineRuntimes) == 0 {
		return nil
	}
	s.Origin = hashOf(r.withoutProfiles())
	s.Profiles = map[string]profile{}
	for i, entry := range r.spec.EngineRuntimes {
		if entry.ProfileName == "" {
			return fmt.Errorf("engineRuntimes[%d].profileName: name a ClusterEngineRuntimeProfile", i)
		}
		overrides, err := readOverrides(entry)
		if err != nil {
			return fmt.Errorf("engineRuntimes[%d].%w", i, err)
		}
		p, missing := r.findProfile(entry.ProfileName, s.Origin)
		if missing != nil {
			r.MissingProfile = cmp.Or(r.MissingProfile, missing)
			continue
		}
		s.Profiles[entry.ProfileName] = p
		injected := s.Components
		if s.Pattern == leaderWorker {
			injected = injected[:1]
		}
		for j := range injected {
			p.addTo(&injected[j].Template.Spec, entry.InjectContainers, overrides)
		}
		for _, warning := range p.ignoredOf(entry.InjectContainers, overrides, injected) {
			r.warnings = append(r.warnings, fmt.Sprintf("engineRuntimes[%d].%s", i, warning))
		}
	}
	return nil
}

// findProfile gives, under NoUpdate, what the role already has, for as long as the role itself is unchanged.
func (r *Role) findProfile(name, origin string) (profile, error) {
	source := r.group.surroundings.Profiles[name]
	if source == nil {
		return profile{}, fmt.Errorf("there is no ClusterEngineRuntimeProfile %s; create it, or correct engineRuntimes", name)
	}
	current, err := readProfile(source.Spec)
	if err != nil {
		return profile{}, fmt.Errorf("ClusterEngineRuntimeProfile %s is invalid: %w", name, err)
	}
	if latest := r.group.surroundings.Latest[r.Name]; latest != nil && latest.Origin == origin && source.Spec.UpdateStrategy != rbg.ProfileRollingUpdate {
		if !equality.Semantic.DeepEqual(latest.Profiles[name], current) {
			r.warnings = append(r.warnings, fmt.Sprintf("it keeps an earlier version of profile %s until it changes itself; give the profile updateStrategy: RollingUpdate to roll it now", name))
		}
		return latest.Profiles[name], nil
	}
	return current, nil
}

func readOverrides(entry rbg.EngineRuntime) ([]corev1.Container, error) {
	overrides := make([]corev1.Container, len(entry.Containers))
	for i, raw := range entry.Containers {
		if err := decodeStrictly(raw.Raw, &overrides[i]); err != nil {
			return nil, fmt.Errorf("containers[%d]: %w", i, err)
		}
	}
	return overrides, nil
}

func (p profile) addTo(pod *corev1.PodSpec, mounting []string, overrides []corev1.Container) {
	own := (&corev1.PodSpec{InitContainers: p.InitContainers, Containers: p.Containers, Volumes: p.Volumes}).DeepCopy()
	pod.InitContainers = appendMissing(pod.InitContainers, own.InitContainers, containerName)
	pod.Containers = appendMissing(pod.Containers, own.Containers, containerName)
	pod.Volumes = appendMissing(pod.Volumes, own.Volumes, volumeName)
	for i := range pod.Containers {
		c := &pod.Containers[i]
		for _, override := range overrides {
			if override.Name == c.Name && indexNamed(p.Containers, c.Name, containerName) >= 0 {
				c.Args = append(c.Args, override.Args...)
				for _, variable := range override.Env {
					c.Env = append(withoutVariables(c.Env, []corev1.EnvVar{variable}), variable)
				}
			}
		}
		if slices.Contains(mounting, c.Name) {
			p.mountVolumes(c)
		}
	}
}

// mountVolumes copies the first mount that the profile's containers make of each of its volumes.
func (p profile) mountVolumes(c *corev1.Container) {
	var mounts []corev1.VolumeMount
	for _, own := range slices.Concat(p.InitContainers, p.Containers) {
		mounts = appendMissing(mounts, own.VolumeMounts, func(m corev1.VolumeMount) string { return m.Name })
	}
	for _, mount := range mounts {
		taken := slices.ContainsFunc(c.VolumeMounts, func(other corev1.VolumeMount) bool {
			return other.Name == mount.Name || path.Clean(other.MountPath) == path.Clean(mount.MountPath)
		})
		if !taken && indexNamed(p.Volumes, mount.Name, volumeName) >= 0 {
			c.VolumeMounts = append(c.VolumeMounts, mount)
		}
	}
}

// ignoredOf names the parts of an entry that have no effect.
func (p profile) ignoredOf(mounting []string, overrides []corev1.Container, injected []component) (warnings []string) {
	for _, name := range mounting {
		if !slices.ContainsFunc(injected, func(c component) bool { return indexNamed(c.Template.Spec.Containers, name, containerName) >= 0 }) {
			warnings = append(warnings, fmt.Sprintf("injectContainers: the pods that get the profile have no container %q", name))
		}
	}
	for _, c := range overrides {
		if indexNamed(p.Containers, c.Name, containerName) < 0 {
			warnings = append(warnings, fmt.Sprintf("containers: %q is none of the profile's regular containers, and is ignored", c.Name))
		} else if !equality.Semantic.DeepEqual(c, corev1.Container{Name: c.Name, Args: c.Args, Env: c.Env}) {
			warnings = append(warnings, fmt.Sprintf("containers: of %s, only args and env are used", c.Name))
		}
	}
	return warnings
}
