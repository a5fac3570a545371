package desired

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
)

// ownWorkload is the kind of workload whose behaviour we have.
const ownWorkload = "RoleInstanceSet"

// Warnings names what the group asks for and will not get.
func (g *Group) Warnings() []string {
	warnings := sets.New[string]()
	annotations := func(where string, found map[string]string, ignored func(key, value string) string) {
		for key, value := range found {
			if _, name, _ := strings.Cut(key, "/"); !isOfAPI(key) || key == rbg.RestartTriggerAnnotation || key == instanceGangAnnotation ||
				name == "role-workload-type" && strings.HasSuffix(value, ownWorkload) {
				continue
			}
			if why := ignored(key, value); why != "" {
				warnings.Insert(fmt.Sprintf("%s: the annotation %s %s, and is ignored", where, key, why))
			}
		}
	}
	annotations("metadata", g.source.Annotations, g.whyIgnored)
	for _, role := range g.Roles {
		where := "role " + role.Name
		spec := role.spec
		for _, c := range role.Plain.Components {
			annotations(where, c.Template.Annotations, role.whyIgnored)
			for _, container := range c.Template.Spec.Containers {
				if slices.ContainsFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == configFolder && m.Name != configVolume }) {
					warnings.Insert(fmt.Sprintf("%s: the mount at %s gives way to the discovery file; use another path", where, configFolder))
				}
			}
		}
		for _, warning := range role.warnings {
			warnings.Insert(where + ": " + warning)
		}
		if role.Plain.order.cyclic {
			warnings.Insert(fmt.Sprintf("%s: %s forms a cycle, so its components start and stop in no order", where, orderAnnotation))
		}
		if spec.Workload != nil && cmp.Or(spec.Workload.Kind, ownWorkload) != ownWorkload {
			warnings.Insert(fmt.Sprintf("%s: workload is ignored; the group owns its pods, and makes no %s", where, spec.Workload.Kind))
		}
		if spec.RestartPolicy == rbg.RecreateGroup {
			warnings.Insert(fmt.Sprintf("%s: restartPolicy %s recreates only the failed instance, as %s does", where, rbg.RecreateGroup, rbg.RecreateInstance))
		}
	}
	return sets.List(warnings)
}

const unsupported = "is not supported"

// whyIgnored is empty for an annotation of the group's that has its effect.
func (g *Group) whyIgnored(key, value string) string {
	switch {
	case slices.Contains(topologySpellings, key), key == gangAnnotation && (value == "true" || value == "false"):
		return ""
	case key == gangAnnotation:
		return `is not exactly "true"`
	case key != gangTimeoutAnnotation && key != gangQueueAnnotation && key != gangPriorityAnnotation:
		return unsupported
	case g.Gang != nil && (key == gangTimeoutAnnotation) == (g.Gang.scheduler == Volcano):
		return "is for another scheduler than the controller's --scheduler-name, " + string(g.Gang.scheduler)
	}
	return ""
}

// whyIgnored is empty for an annotation of a pod's that has its effect.
func (r *Role) whyIgnored(key, _ string) string {
	switch {
	case key == portsAnnotation, slices.Contains(optOutSpellings, key):
		return ""
	case key != orderAnnotation && key != discoveryAnnotation:
		return unsupported
	case r.Plain.Pattern != custom:
		return "is for customComponentsPattern"
	}
	return ""
}

// StartsInWaves reports whether some of the group's pods are created only once others run.
func (g *Group) StartsInWaves() bool {
	return slices.ContainsFunc(g.Roles, func(role *Role) bool {
		waits := len(role.Dependencies) > 0 || len(role.Newest.order.startAfter) > 0 || role.Ordered && role.Replicas > 1
		return waits && role.Replicas > 0
	})
}
