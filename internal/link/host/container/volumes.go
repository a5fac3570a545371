package container

import (
	"context"
	"io/fs"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// File is one of a volume's.
type File struct {
	Data string
	Mode fs.FileMode
}

// Files holds those of a volume, by their paths in it.
type Files map[string]File

// IsProjected reports whether a volume's content comes from the API server. Any other starts empty.
func IsProjected(volume corev1.Volume) bool { return asProjected(volume) != nil }

// asProjected brings the four kinds of such volumes into one form.
func asProjected(volume corev1.Volume) *corev1.ProjectedVolumeSource {
	only := func(one corev1.VolumeProjection, mode *int32) *corev1.ProjectedVolumeSource {
		return &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{one}, DefaultMode: mode}
	}
	switch {
	case volume.Secret != nil:
		v := volume.Secret
		secret := corev1.SecretProjection{LocalObjectReference: corev1.LocalObjectReference{Name: v.SecretName}, Items: v.Items, Optional: v.Optional}
		return only(corev1.VolumeProjection{Secret: &secret}, v.DefaultMode)
	case volume.ConfigMap != nil:
		v := volume.ConfigMap
		configMap := corev1.ConfigMapProjection{LocalObjectReference: v.LocalObjectReference, Items: v.Items, Optional: v.Optional}
		return only(corev1.VolumeProjection{ConfigMap: &configMap}, v.DefaultMode)
	case volume.DownwardAPI != nil:
		return only(corev1.VolumeProjection{DownwardAPI: &corev1.DownwardAPIProjection{Items: volume.DownwardAPI.Items}}, volume.DownwardAPI.DefaultMode)
	}
	return volume.Projected
}

// projection is the work of ResolveFiles.
type projection struct {
	pod       *corev1.Pod
	container *corev1.Container
	sources   Sources
	neededBy  string
	mode      int32
	files     Files
}

// ResolveFiles returns the content of a projected volume, or a MissingError for the first source that is not there.
func ResolveFiles(ctx context.Context, pod *corev1.Pod, c *corev1.Container, volume corev1.Volume, sources Sources) (Files, error) {
	projected := asProjected(volume)
	p := projection{pod, c, sources, "volume " + volume.Name, ptr.Deref(projected.DefaultMode, corev1.ProjectedVolumeSourceDefaultMode), Files{}}
	for _, from := range projected.Sources {
		if err := p.addSource(ctx, from); err != nil {
			return nil, err
		}
	}
	return p.files, nil
}

func (p projection) addSource(ctx context.Context, from corev1.VolumeProjection) error {
	switch {
	case from.Secret != nil:
		return p.addKeys(ctx, source{secretKind, from.Secret.Name, from.Secret.Optional, p.neededBy}, from.Secret.Items)
	case from.ConfigMap != nil:
		return p.addKeys(ctx, source{configMapKind, from.ConfigMap.Name, from.ConfigMap.Optional, p.neededBy}, from.ConfigMap.Items)
	case from.DownwardAPI != nil:
		return p.addFields(from.DownwardAPI.Items)
	case from.ServiceAccountToken != nil:
		token, err := p.sources.Token(ctx, *from.ServiceAccountToken)
		p.add(from.ServiceAccountToken.Path, token, nil)
		return err
	}
	return nil
}

func (p projection) addKeys(ctx context.Context, from source, items []corev1.KeyToPath) error {
	data, err := from.read(ctx, p.sources)
	if err != nil {
		return err
	}
	if len(items) == 0 {
		for key, value := range data {
			p.add(key, string(value), nil)
		}
	}
	for _, item := range items {
		value, found, err := from.pick(data, item.Key)
		if err != nil {
			return err
		}
		if found {
			p.add(item.Path, string(value), item.Mode)
		}
	}
	return nil
}

func (p projection) addFields(items []corev1.DownwardAPIVolumeFile) error {
	for _, item := range items {
		if item.ResourceFieldRef != nil {
			p.add(item.Path, resourceValue(p.pod, p.container, item.ResourceFieldRef), item.Mode)
			continue
		}
		value, err := fieldValue(p.pod, item.FieldRef.FieldPath)
		if err != nil {
			return err
		}
		p.add(item.Path, value, item.Mode)
	}
	return nil
}

// add lets the owner read the file, where a pod may rely on its group.
func (p projection) add(path, data string, mode *int32) {
	p.files[path] = File{data, fs.FileMode(ptr.Deref(mode, p.mode)).Perm() | 0o400}
}
