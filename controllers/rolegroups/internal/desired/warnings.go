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
	annotations := func(where string, found map[string]string) {
		for key, value := range found {
			domain, name, _ := strings.Cut(key, "/")
			switch {
			case !strings.HasSuffix(domain, "workloads.x-k8s.io"), key == rbg.RestartTriggerAnnotation:
			case name == "role-workload-type" && strings.HasSuffix(value, ownWorkload):
			default:
				warnings.Insert(fmt.Sprintf("%s: the annotation %s is not supported, and is ignored", where, key))
			}
		}
	}
	annotations("metadata", g.source.Annotations)
	for _, role := range g.Roles {
		where := "role " + role.Name
		spec := role.spec
		for _, c := range role.Newest.Components {
			annotations(where, c.Template.Annotations)
			for _, container := range c.Template.Spec.Containers {
				if slices.ContainsFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == configFolder && m.Name != configVolume }) {
					warnings.Insert(fmt.Sprintf("%s: the mount at %s gives way to the discovery file; use another path", where, configFolder))
				}
			}
		}
		if len(spec.EngineRuntimes) > 0 {
			warnings.Insert(where + ": engineRuntimes is not supported, and is ignored; put those containers in the template")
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
