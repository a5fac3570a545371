package v1alpha1

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
)

// RunnerSet is a RunnerDeployment whose runners have a whole pod template, and volumes that later runners use again.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:subresource:scale:specpath=.spec.replicas,statuspath=.status.replicas,selectorpath=.status.selector
// +kubebuilder:printcolumn:name="Desired",type=integer,JSONPath=`.spec.replicas`
// +kubebuilder:printcolumn:name="Current",type=integer,JSONPath=`.status.replicas`
// +kubebuilder:printcolumn:name="Up-to-date",type=integer,JSONPath=`.status.updatedReplicas`
// +kubebuilder:printcolumn:name="Available",type=integer,JSONPath=`.status.availableReplicas`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type RunnerSet struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   RunnerSetSpec          `json:"spec"`
	Status RunnerDeploymentStatus `json:"status,omitzero"`
}

// RunnerSetList is a list of RunnerSets.
//
// +kubebuilder:object:root=true
type RunnerSetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []RunnerSet `json:"items"`
}

// RunnerSetSpec has the fields of a StatefulSet's spec, and some of RunnerSpec's, which mean the same here.
//
// +kubebuilder:validation:XValidation:rule="[has(self.enterprise), has(self.organization), has(self.repository)].exists_one(set, set)",message="set exactly one of enterprise, organization and repository"
// +kubebuilder:validation:XValidation:rule="!has(self.volumeSizeLimit) || !self.?dockerEnabled.orValue(true) || self.?dockerdWithinRunnerContainer.orValue(false) || self.?containerMode.orValue('none') == 'kubernetes' || quantity(string(self.volumeSizeLimit)).isGreaterThan(quantity('0'))",fieldPath=".volumeSizeLimit",message="must be above 0 with the Docker sidecar, which shares this volume; or set dockerEnabled: false"
// +kubebuilder:validation:XValidation:rule="self.?containerMode.orValue('none') != 'kubernetes' || has(self.workVolumeClaimTemplate)",fieldPath=".workVolumeClaimTemplate",message="containerMode needs it, with storageClassName, accessModes and resources"
// +kubebuilder:validation:XValidation:rule="self.?containerMode.orValue('none') != 'kubernetes' || !has(self.workVolumeClaimTemplate) || has(self.workVolumeClaimTemplate.storageClassName)",fieldPath=".workVolumeClaimTemplate.storageClassName",reason=FieldValueRequired,message="containerMode needs it"
// +kubebuilder:validation:XValidation:rule="self.?containerMode.orValue('none') != 'kubernetes' || !has(self.workVolumeClaimTemplate) || has(self.workVolumeClaimTemplate.accessModes)",fieldPath=".workVolumeClaimTemplate.accessModes",reason=FieldValueRequired,message="containerMode needs it"
// +kubebuilder:validation:XValidation:rule="self.?containerMode.orValue('none') != 'kubernetes' || !has(self.workVolumeClaimTemplate) || has(self.workVolumeClaimTemplate.resources)",fieldPath=".workVolumeClaimTemplate.resources",reason=FieldValueRequired,message="containerMode needs it"
type RunnerSetSpec struct {
	Scope `json:",inline"`
	// +kubebuilder:validation:items:Pattern=`^[^,]+$`
	Labels []string `json:"labels,omitempty"`
	// +nullable
	Group                        string             `json:"group,omitempty"`
	Ephemeral                    *bool              `json:"ephemeral,omitempty"`
	Image                        string             `json:"image,omitempty"`
	WorkDir                      string             `json:"workDir,omitempty"`
	GitHubAPICredentialsFrom     *CredentialsSource `json:"githubAPICredentialsFrom,omitempty"`
	DockerEnabled                *bool              `json:"dockerEnabled,omitempty"`
	DockerdWithinRunnerContainer *bool              `json:"dockerdWithinRunnerContainer,omitempty"`
	DockerMTU                    *int64             `json:"dockerMTU,omitempty"`
	DockerRegistryMirror         *string            `json:"dockerRegistryMirror,omitempty"`
	DockerVarRunVolumeSizeLimit  *resource.Quantity `json:"dockerVarRunVolumeSizeLimit,omitempty"`
	VolumeSizeLimit              *resource.Quantity `json:"volumeSizeLimit,omitempty"`
	VolumeStorageMedium          *string            `json:"volumeStorageMedium,omitempty"`
	// +kubebuilder:validation:Enum="";kubernetes
	ContainerMode           string                            `json:"containerMode,omitempty"`
	WorkVolumeClaimTemplate *corev1.PersistentVolumeClaimSpec `json:"workVolumeClaimTemplate,omitempty"`
	// ServiceAccountName replaces the template's, in container mode only.
	ServiceAccountName string `json:"serviceAccountName,omitempty"`

	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	// +kubebuilder:default=1
	Replicas *int32 `json:"replicas,omitempty"`
	// Selector must match the template's labels.
	// +nullable
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
	// EffectiveTime is accepted, and delays nothing.
	// +nullable
	EffectiveTime *Timestamp `json:"effectiveTime,omitempty"`
	// Template's containers named runner or docker are the bases of those containers.
	Template corev1.PodTemplateSpec `json:"template"`
	// VolumeClaimTemplates give each runner a claim, which its containers mount by the template's name.
	VolumeClaimTemplates []corev1.PersistentVolumeClaim `json:"volumeClaimTemplates,omitempty"`
	// ServiceName is the pods' subdomain.
	ServiceName string `json:"serviceName,omitempty"`

	// The next six are accepted, and do nothing.

	PodManagementPolicy                  appsv1.PodManagementPolicyType                          `json:"podManagementPolicy,omitempty"`
	UpdateStrategy                       appsv1.StatefulSetUpdateStrategy                        `json:"updateStrategy,omitzero"`
	RevisionHistoryLimit                 *int32                                                  `json:"revisionHistoryLimit,omitempty"`
	MinReadySeconds                      int32                                                   `json:"minReadySeconds,omitempty"`
	Ordinals                             *appsv1.StatefulSetOrdinals                             `json:"ordinals,omitempty"`
	PersistentVolumeClaimRetentionPolicy *appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy `json:"persistentVolumeClaimRetentionPolicy,omitempty"`

	// Unreadable says why the stored spec could not be decoded. No other field is then set.
	Unreadable string `json:"-"`
}

// UnmarshalJSON puts a failure in Unreadable, for the reason that RunnerSpec's does.
func (s *RunnerSetSpec) UnmarshalJSON(data []byte) error {
	type plain RunnerSetSpec
	*s = RunnerSetSpec{}
	if err := json.Unmarshal(data, (*plain)(s)); err != nil {
		*s = RunnerSetSpec{Unreadable: err.Error()}
	}
	return nil
}

// FromRunnerSet is what a RunnerSet says of a runner beyond the other fields of RunnerSpec.
type FromRunnerSet struct {
	// PodSpec lacks the containers, the volumes, the account, the security context and the pull secrets.
	PodSpec              corev1.PodSpec                 `json:"podSpec"`
	VolumeClaimTemplates []corev1.PersistentVolumeClaim `json:"volumeClaimTemplates,omitempty"`
}
