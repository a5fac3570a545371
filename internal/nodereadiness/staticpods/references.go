package staticpods

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// apiReference names something in a pod that a kubelet would have to fetch from the API server, and so refuses in a static pod.
func apiReference(spec *corev1.PodSpec) string {
	switch {
	case spec.ServiceAccountName != "" || spec.DeprecatedServiceAccount != "":
		return "a service account"
	case len(spec.ResourceClaims) > 0:
		return "a resource claim"
	case slices.ContainsFunc(spec.ImagePullSecrets, func(secret corev1.LocalObjectReference) bool { return named(&secret) }):
		return "an image pull secret"
	}
	for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
		if slices.ContainsFunc(c.EnvFrom, envFromAPI) || slices.ContainsFunc(c.Env, variableFromAPI) {
			return "a Secret or ConfigMap, as container " + c.Name + " does"
		}
	}
	for _, volume := range spec.Volumes {
		if volumeFromAPI(volume.VolumeSource) {
			return "the source of its volume " + volume.Name
		}
	}
	return ""
}

func envFromAPI(from corev1.EnvFromSource) bool {
	return from.SecretRef != nil || from.ConfigMapRef != nil
}

func variableFromAPI(variable corev1.EnvVar) bool {
	from := variable.ValueFrom
	return from != nil && (from.SecretKeyRef != nil || from.ConfigMapKeyRef != nil)
}

func volumeFromAPI(v corev1.VolumeSource) bool {
	switch {
	case v.Secret != nil, v.ConfigMap != nil, v.PersistentVolumeClaim != nil, v.Ephemeral != nil, v.CSI != nil, v.Glusterfs != nil, v.AzureFile != nil:
		return true
	case v.Projected != nil:
		return slices.ContainsFunc(v.Projected.Sources, func(source corev1.VolumeProjection) bool { return source.DownwardAPI == nil })
	}
	return v.CephFS != nil && named(v.CephFS.SecretRef) ||
		v.Cinder != nil && named(v.Cinder.SecretRef) ||
		v.FlexVolume != nil && named(v.FlexVolume.SecretRef) ||
		v.ISCSI != nil && named(v.ISCSI.SecretRef) ||
		v.RBD != nil && named(v.RBD.SecretRef) ||
		v.ScaleIO != nil && named(v.ScaleIO.SecretRef) ||
		v.StorageOS != nil && named(v.StorageOS.SecretRef)
}

// named is false for an empty reference, which the kubelet lets pass.
func named(secret *corev1.LocalObjectReference) bool { return secret != nil && secret.Name != "" }
