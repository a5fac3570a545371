package v1alpha2

import corev1 "k8s.io/api/core/v1"

const prefix = "rbg.workloads.x-k8s.io/"

// The labels of a group's pods.
const (
	GroupNameLabel      = prefix + "group-name"
	GroupUIDLabel       = prefix + "group-uid"
	RoleNameLabel       = prefix + "role-name"
	InstanceNameLabel   = prefix + "role-instance-name"
	InstanceIndexLabel  = prefix + "role-instance-index"
	ComponentNameLabel  = prefix + "component-name"
	ComponentIDLabel    = prefix + "component-id"
	ComponentIndexLabel = prefix + "component-index"
	ComponentSizeLabel  = prefix + "component-size"
	// Services written for v1alpha1 select on these two.
	OldGroupNameLabel = "rolebasedgroup.workloads.x-k8s.io/name"
	OldRoleNameLabel  = "rolebasedgroup.workloads.x-k8s.io/role"
)

// A pod whose RestartTriggerAnnotation is IgnoreRestarts never causes its instance to be recreated.
const (
	RestartTriggerAnnotation = prefix + "restart-trigger-policy"
	IgnoreRestarts           = "Ignore"
)

// The readiness gates of a group's pods.
const (
	InPlaceUpdateReady corev1.PodConditionType = "InPlaceUpdateReady"
	InstancePodReady   corev1.PodConditionType = "InstancePodReady"
)

// The labels of a RoleBasedGroupSet's groups.
const (
	SetNameLabel  = prefix + "groupset-name"
	SetIndexLabel = prefix + "groupset-index"
)
