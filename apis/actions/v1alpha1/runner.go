package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
)

// Runner is one self-hosted runner. Its pod and its registration with GitHub have its name.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Enterprise",type=string,JSONPath=`.spec.enterprise`,priority=1
// +kubebuilder:printcolumn:name="Organization",type=string,JSONPath=`.spec.organization`
// +kubebuilder:printcolumn:name="Repository",type=string,JSONPath=`.spec.repository`
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Runner struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   RunnerSpec   `json:"spec"`
	Status RunnerStatus `json:"status,omitzero"`
}

// RunnerList is a list of Runners.
//
// +kubebuilder:object:root=true
type RunnerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Runner `json:"items"`
}

// Scope is where a runner registers. Exactly one field is set. A null, as a template leaves for an empty variable, is not set.
type Scope struct {
	// +nullable
	// +kubebuilder:validation:Pattern=`^[^/]+$`
	Enterprise string `json:"enterprise,omitempty"`
	// +nullable
	// +kubebuilder:validation:Pattern=`^[^/]+$`
	Organization string `json:"organization,omitempty"`
	// Repository is owner/name.
	// +nullable
	// +kubebuilder:validation:Pattern=`^[^/]+/[^/]+$`
	Repository string `json:"repository,omitempty"`
}

// ContainerModeKubernetes is the only container mode.
const ContainerModeKubernetes = "kubernetes"

// RunnerSpec describes a registration and a pod.
//
// +kubebuilder:validation:XValidation:rule="[has(self.enterprise), has(self.organization), has(self.repository)].exists_one(set, set)",message="set exactly one of enterprise, organization and repository"
// +kubebuilder:validation:XValidation:rule="!has(self.volumeSizeLimit) || !self.?dockerEnabled.orValue(true) || self.?dockerdWithinRunnerContainer.orValue(false) || self.?containerMode.orValue('none') == 'kubernetes' || quantity(string(self.volumeSizeLimit)).isGreaterThan(quantity('0'))",fieldPath=".volumeSizeLimit",message="must be above 0 with the Docker sidecar, which shares this volume; or set dockerEnabled: false"
// +kubebuilder:validation:XValidation:rule="self.?containerMode.orValue('none') != 'kubernetes' || has(self.workVolumeClaimTemplate)",fieldPath=".workVolumeClaimTemplate",message="containerMode needs it, with storageClassName, accessModes and resources"
// +kubebuilder:validation:XValidation:rule="self.?containerMode.orValue('none') != 'kubernetes' || !has(self.workVolumeClaimTemplate) || has(self.workVolumeClaimTemplate.storageClassName)",fieldPath=".workVolumeClaimTemplate.storageClassName",reason=FieldValueRequired,message="containerMode needs it"
// +kubebuilder:validation:XValidation:rule="self.?containerMode.orValue('none') != 'kubernetes' || !has(self.workVolumeClaimTemplate) || has(self.workVolumeClaimTemplate.accessModes)",fieldPath=".workVolumeClaimTemplate.accessModes",reason=FieldValueRequired,message="containerMode needs it"
// +kubebuilder:validation:XValidation:rule="self.?containerMode.orValue('none') != 'kubernetes' || !has(self.workVolumeClaimTemplate) || has(self.workVolumeClaimTemplate.resources)",fieldPath=".workVolumeClaimTemplate.resources",reason=FieldValueRequired,message="containerMode needs it"
type RunnerSpec struct {
	Scope `json:",inline"`
	// Labels are registered with GitHub. They are not Kubernetes labels.
	// +kubebuilder:validation:items:Pattern=`^[^,]+$`
	Labels []string `json:"labels,omitempty"`
	// Group is the runner group. A repository's runners have none.
	// +nullable
	Group string `json:"group,omitempty"`
	// Ephemeral runners take one job and exit. The default is true.
	Ephemeral *bool `json:"ephemeral,omitempty"`
	// WorkDir is where jobs run. The default is /runner/_work.
	WorkDir                  string             `json:"workDir,omitempty"`
	GitHubAPICredentialsFrom *CredentialsSource `json:"githubAPICredentialsFrom,omitempty"`

	RunnerContainer `json:",inline"`
	RunnerDocker    `json:",inline"`
	RunnerPod       `json:",inline"`

	// ContainerMode kubernetes runs a job's containers as pods beside the runner, without Docker.
	// +kubebuilder:validation:Enum="";kubernetes
	ContainerMode string `json:"containerMode,omitempty"`
	// WorkVolumeClaimTemplate is the claim that the runner shares with those pods.
	WorkVolumeClaimTemplate *corev1.PersistentVolumeClaimSpec `json:"workVolumeClaimTemplate,omitempty"`

	// FromRunnerSet is written by the controller, and not for manifests. The RunnerSet's own schema has checked it.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	FromRunnerSet *FromRunnerSet `json:"fromRunnerSet,omitempty"`

	// Unreadable says why the stored spec could not be decoded. No other field is then set.
	Unreadable string `json:"-"`
}

// UnmarshalJSON puts a failure in Unreadable. The schemas of a pod's parts let through values that their Go types
// cannot hold, such as a port of 2^31, and an error for one object would keep a client from listing any.
func (s *RunnerSpec) UnmarshalJSON(data []byte) error {
	type plain RunnerSpec
	*s = RunnerSpec{}
	if err := json.Unmarshal(data, (*plain)(s)); err != nil {
		*s = RunnerSpec{Unreadable: err.Error()}
	}
	return nil
}

// RunnerContainer holds the settings of the container named runner.
type RunnerContainer struct {
	Image string `json:"image,omitempty"`
	// +kubebuilder:validation:Enum="";Always;IfNotPresent;Never
	ImagePullPolicy corev1.PullPolicy           `json:"imagePullPolicy,omitempty"`
	Env             []corev1.EnvVar             `json:"env,omitempty"`
	EnvFrom         []corev1.EnvFromSource      `json:"envFrom,omitempty"`
	Resources       corev1.ResourceRequirements `json:"resources,omitzero"`
	VolumeMounts    []corev1.VolumeMount        `json:"volumeMounts,omitempty"`
	// VolumeSizeLimit bounds the volume at /runner. With 0 there is no such volume.
	VolumeSizeLimit     *resource.Quantity `json:"volumeSizeLimit,omitempty"`
	VolumeStorageMedium *string            `json:"volumeStorageMedium,omitempty"`
}

// RunnerDocker holds the settings of the Docker daemon.
type RunnerDocker struct {
	// DockerEnabled adds a Docker sidecar. The default is true.
	DockerEnabled *bool `json:"dockerEnabled,omitempty"`
	// DockerdWithinRunnerContainer is for images that start Docker themselves. There is then no sidecar.
	DockerdWithinRunnerContainer *bool                       `json:"dockerdWithinRunnerContainer,omitempty"`
	DockerdContainerResources    corev1.ResourceRequirements `json:"dockerdContainerResources,omitzero"`
	DockerEnv                    []corev1.EnvVar             `json:"dockerEnv,omitempty"`
	DockerVolumeMounts           []corev1.VolumeMount        `json:"dockerVolumeMounts,omitempty"`
	DockerMTU                    *int64                      `json:"dockerMTU,omitempty"`
	DockerRegistryMirror         *string                     `json:"dockerRegistryMirror,omitempty"`
	// DockerVarRunVolumeSizeLimit bounds the volume that holds Docker's socket. The default is 1M.
	DockerVarRunVolumeSizeLimit *resource.Quantity `json:"dockerVarRunVolumeSizeLimit,omitempty"`
}

// RunnerPod holds the settings that go to the pod's spec.
type RunnerPod struct {
	// Containers named runner or docker are the bases of those containers.
	Containers        []corev1.Container `json:"containers,omitempty"`
	SidecarContainers []corev1.Container `json:"sidecarContainers,omitempty"`
	InitContainers    []corev1.Container `json:"initContainers,omitempty"`
	// EphemeralContainers are left out, as no pod can be created with them.
	EphemeralContainers           []corev1.EphemeralContainer       `json:"ephemeralContainers,omitempty"`
	Volumes                       []corev1.Volume                   `json:"volumes,omitempty"`
	NodeSelector                  map[string]string                 `json:"nodeSelector,omitempty"`
	Affinity                      *corev1.Affinity                  `json:"affinity,omitempty"`
	Tolerations                   []corev1.Toleration               `json:"tolerations,omitempty"`
	ServiceAccountName            string                            `json:"serviceAccountName,omitempty"`
	AutomountServiceAccountToken  *bool                             `json:"automountServiceAccountToken,omitempty"`
	SecurityContext               *corev1.PodSecurityContext        `json:"securityContext,omitempty"`
	ImagePullSecrets              []corev1.LocalObjectReference     `json:"imagePullSecrets,omitempty"`
	TerminationGracePeriodSeconds *int64                            `json:"terminationGracePeriodSeconds,omitempty"`
	PriorityClassName             string                            `json:"priorityClassName,omitempty"`
	RuntimeClassName              *string                           `json:"runtimeClassName,omitempty"`
	HostAliases                   []corev1.HostAlias                `json:"hostAliases,omitempty"`
	TopologySpreadConstraints     []corev1.TopologySpreadConstraint `json:"topologySpreadConstraints,omitempty"`
	DNSPolicy                     corev1.DNSPolicy                  `json:"dnsPolicy,omitempty"`
	DNSConfig                     *corev1.PodDNSConfig              `json:"dnsConfig,omitempty"`
	EnableServiceLinks            *bool                             `json:"enableServiceLinks,omitempty"`
}

// RunnerState is where a runner is in its life.
type RunnerState string

// The states of a runner.
const (
	// RunnerPending has no pod yet, or one whose runner container has not started.
	RunnerPending RunnerState = "Pending"
	// RunnerRegistering runs, and GitHub has not listed it yet.
	RunnerRegistering RunnerState = "Registering"
	RunnerOffline     RunnerState = "Offline"
	RunnerIdle        RunnerState = "Idle"
	// RunnerBusy had a job in the last listing.
	RunnerBusy RunnerState = "Busy"
	// RunnerFinished and RunnerFailed wait to be replaced.
	RunnerFinished RunnerState = "Finished"
	RunnerFailed   RunnerState = "Failed"
	// RunnerDraining is being removed, and may still run a job.
	RunnerDraining RunnerState = "Draining"
)

// RunnerStatus describes the pod and the registration.
type RunnerStatus struct {
	Observation `json:",inline"`
	State       RunnerState `json:"state,omitempty"`
	// Phase, Reason, Message and Ready are the pod's. Phase is empty while there is no pod.
	Phase   string `json:"phase,omitempty"`
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// +optional
	Ready        bool         `json:"ready"`
	Registration Registration `json:"registration,omitzero"`
}

// Registration is where the current pod registers. It is written before the pod is created, and is all that
// removal needs, whatever has become of the spec.
type Registration struct {
	Scope  `json:",inline"`
	Labels []string `json:"labels,omitempty"`
	// Token and ExpiresAt are never set.
	Token     string       `json:"token,omitempty"`
	ExpiresAt *metav1.Time `json:"expiresAt,omitempty"`

	CredentialsFrom *CredentialsSource `json:"credentialsFrom,omitempty"`
	// Generation is that of the spec that the pod is made from.
	Generation int64 `json:"generation,omitempty"`
	// PodCreated tells a pod that has gone from one that is yet to come.
	PodCreated bool `json:"podCreated,omitempty"`
	// ID is GitHub's, once a listing has shown it.
	ID int64 `json:"id,omitempty"`
	// PreviousID had this name before the pod did, and listings may still show it.
	PreviousID int64 `json:"previousID,omitempty"`
	// OfflineSince is when listings began to show the runner as offline.
	OfflineSince *metav1.Time `json:"offlineSince,omitempty"`
	// Draining says that removal has begun, and Unregistered that no job can arrive any more.
	Draining     bool `json:"draining,omitempty"`
	Unregistered bool `json:"unregistered,omitempty"`
	// OwnAccount says that the pod may have a ServiceAccount, a Role and a RoleBinding of its name.
	OwnAccount bool `json:"ownAccount,omitempty"`
}
