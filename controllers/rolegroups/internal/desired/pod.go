package desired

import (
	"fmt"
	"path"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
)

const configVolume, configFolder = "rbg-cluster-config", "/etc/rbg"

// Member is the place of one pod in an instance.
type Member struct {
	Name string

	role     *Role
	revision *Revision
	// index is the instance's, and position the pod's within it.
	index, position int32
	// part is the component's place in the revision, and id the pod's within that.
	part, id int32
}

// Members lists the pods that an instance has at a revision.
func (r *Role) Members(revision *Revision, index int32) []Member {
	var members []Member
	for part, c := range revision.Components {
		for id := range c.Size {
			m := Member{Name: r.InstanceName(index), role: r, revision: revision, index: index, position: int32(len(members)), part: int32(part), id: id}
			switch revision.Pattern {
			case leaderWorker:
				m.Name += fmt.Sprint("-", m.position)
			case custom:
				m.Name += fmt.Sprintf("-%s-%d", c.Name, id)
			}
			members = append(members, m)
		}
	}
	return members
}

// InstanceName is the start of the names of an instance's pods.
func (r *Role) InstanceName(index int32) string { return fmt.Sprint(r.qualifiedName(), "-", index) }

// At returns the same place in a revision of the same structure.
func (m Member) At(revision *Revision) Member {
	m.revision = revision
	return m
}

// Component is the name of the one that the pod is in.
func (m Member) Component() string { return m.component().Name }

func (m Member) component() *component { return &m.revision.Components[m.part] }

// TriggersRestarts reports whether the template lets this pod's failure count against its instance.
func (m Member) TriggersRestarts() bool {
	return m.component().Template.Annotations[rbg.RestartTriggerAnnotation] != rbg.IgnoreRestarts
}

// Pod returns the pod. It is ready to be created once SetPorts has given it any numbers.
func (m Member) Pod() *corev1.Pod {
	template := m.component().Template.DeepCopy()
	ownLabels, ownEnv := m.identity()
	pod := &corev1.Pod{ObjectMeta: m.role.group.meta(m.Name, labels.Merge(template.Labels, ownLabels)), Spec: template.Spec}
	pod.Annotations = labels.Merge(template.Annotations, nil)
	delete(pod.Annotations, joinedAnnotation) // a template may have been copied from a pod
	m.role.group.Gang.join(pod)
	spec := &pod.Spec
	discovered := m.variables()
	ownEnv = append(ownEnv, discovered...)
	for i := range spec.InitContainers {
		putFirst(&spec.InitContainers[i], discovered)
	}
	if m.component().Subdomain != "" {
		spec.Hostname = m.Name
		spec.Subdomain = m.component().Subdomain
	}
	for _, condition := range []corev1.PodConditionType{rbg.InPlaceUpdateReady, rbg.InstancePodReady} {
		if gate := (corev1.PodReadinessGate{ConditionType: condition}); !slices.Contains(spec.ReadinessGates, gate) {
			spec.ReadinessGates = append(spec.ReadinessGates, gate)
		}
	}
	config := corev1.Volume{Name: configVolume}
	config.ConfigMap = &corev1.ConfigMapVolumeSource{
		LocalObjectReference: corev1.LocalObjectReference{Name: m.role.group.source.Name},
		Items:                []corev1.KeyToPath{{Key: configKey, Path: configKey}},
	}
	spec.Volumes = append(slices.DeleteFunc(spec.Volumes, func(v corev1.Volume) bool { return v.Name == configVolume }), config)
	for i := range spec.Containers {
		c := &spec.Containers[i]
		putFirst(c, ownEnv)
		c.VolumeMounts = slices.DeleteFunc(c.VolumeMounts, func(mount corev1.VolumeMount) bool { return path.Clean(mount.MountPath) == configFolder })
		c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: configVolume, MountPath: configFolder, ReadOnly: true})
	}
	return pod
}

// putFirst replaces the variables of the same names. $(NAME) expands only what is declared before it.
func putFirst(c *corev1.Container, ours []corev1.EnvVar) {
	if len(ours) > 0 {
		c.Env = slices.Concat(ours, withoutVariables(c.Env, ours))
	}
}

func withoutVariables(env, replaced []corev1.EnvVar) []corev1.EnvVar {
	return slices.DeleteFunc(env, func(old corev1.EnvVar) bool {
		return slices.ContainsFunc(replaced, func(v corev1.EnvVar) bool { return v.Name == old.Name })
	})
}

// identity tells a pod, and whoever selects it, what it is.
func (m Member) identity() (map[string]string, []corev1.EnvVar) {
	group := m.role.group.source
	instance := m.role.InstanceName(m.index)
	type fact struct{ label, variable, value string }
	facts := []fact{
		{rbg.GroupNameLabel, "RBG_GROUP_NAME", group.Name},
		{rbg.RoleNameLabel, "RBG_ROLE_NAME", m.role.Name},
		{rbg.InstanceNameLabel, "RBG_ROLE_INSTANCE_NAME", instance},
		{rbg.InstanceIndexLabel, "RBG_ROLE_INDEX", fmt.Sprint(m.index)},
		{rbg.ComponentNameLabel, "RBG_COMPONENT_NAME", m.component().Name},
		{rbg.ComponentIDLabel, "RBG_COMPONENT_INDEX", fmt.Sprint(m.id)},
		{rbg.GroupUIDLabel, "", m.role.group.uniqueHash()},
		{rbg.OldGroupNameLabel, "", group.Name},
		{rbg.OldRoleNameLabel, "", m.role.Name},
		{appsv1.ControllerRevisionHashLabelKey, "", m.revision.Hash},
	}
	if m.revision.Pattern == leaderWorker {
		facts = append(facts,
			fact{rbg.ComponentIndexLabel, "RBG_LWP_WORKER_INDEX", fmt.Sprint(m.position)},
			fact{rbg.ComponentSizeLabel, "RBG_LWP_GROUP_SIZE", fmt.Sprint(m.revision.Size())},
			fact{"", "RBG_LWP_LEADER_ADDRESS", fmt.Sprintf("%s-0.%s.%s", instance, m.role.serviceName(), group.Namespace)},
		)
	} else {
		facts = append(facts, fact{rbg.ComponentSizeLabel, "", fmt.Sprint(m.component().Size)})
	}
	own := map[string]string{}
	var env []corev1.EnvVar
	for _, f := range facts {
		if f.label != "" {
			own[f.label] = f.value
		}
		if f.variable != "" {
			env = append(env, corev1.EnvVar{Name: f.variable, Value: f.value})
		}
	}
	return own, env
}

// SamplePods returns one pod of each component of the newest revision, for the API server to check.
func (r *Role) SamplePods() []*corev1.Pod {
	var pods []*corev1.Pod
	for _, member := range r.Members(r.Newest, 0) {
		if member.id == 0 {
			pods = append(pods, member.Pod())
		}
	}
	return pods
}
