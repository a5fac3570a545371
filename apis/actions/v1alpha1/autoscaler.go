package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// HorizontalRunnerAutoscaler sets the replicas of a RunnerDeployment or a RunnerSet from demand.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=hra
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Min",type=integer,JSONPath=`.spec.minReplicas`
// +kubebuilder:printcolumn:name="Max",type=integer,JSONPath=`.spec.maxReplicas`
// +kubebuilder:printcolumn:name="Desired",type=integer,JSONPath=`.status.desiredReplicas`
// +kubebuilder:printcolumn:name="Schedule",type=string,JSONPath=`.status.scheduledOverridesSummary`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type HorizontalRunnerAutoscaler struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   AutoscalerSpec   `json:"spec"`
	Status AutoscalerStatus `json:"status,omitzero"`
}

// HorizontalRunnerAutoscalerList is a list of HorizontalRunnerAutoscalers.
//
// +kubebuilder:object:root=true
type HorizontalRunnerAutoscalerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []HorizontalRunnerAutoscaler `json:"items"`
}

// AutoscalerSpec says what is scaled, within which bounds, and on what signals. Each integer has a maximum, since the
// API server would store one that overflows, and the controller could then list no autoscaler.
//
// +kubebuilder:validation:XValidation:rule="self.minReplicas <= self.maxReplicas",fieldPath=".minReplicas",message="must not exceed maxReplicas"
type AutoscalerSpec struct {
	ScaleTargetRef ScaleTargetRef `json:"scaleTargetRef"`
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	MinReplicas int32 `json:"minReplicas"`
	// MaxReplicas wins over everything else.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	MaxReplicas int32 `json:"maxReplicas"`
	// ScaleDownDelaySecondsAfterScaleOut is how long an increase lasts at least. The default is the controller's, 600 unless a flag says otherwise.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	ScaleDownDelaySecondsAfterScaleOut *int32 `json:"scaleDownDelaySecondsAfterScaleOut,omitempty"`
	// Metrics are polled. The second is asked when the first gives zero.
	// +kubebuilder:validation:MaxItems=2
	// +kubebuilder:validation:XValidation:rule="size(self) < 2 || self[0].type == 'PercentageRunnersBusy' && self[1].type != self[0].type",message="the only pair is PercentageRunnersBusy, then TotalNumberOfQueuedAndInProgressWorkflowRuns"
	Metrics []Metric `json:"metrics,omitempty"`
	// ScheduledOverrides replace minReplicas for a time. The first active one counts.
	// +kubebuilder:validation:MaxItems=500
	ScheduledOverrides []ScheduledOverride `json:"scheduledOverrides,omitempty"`
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:XValidation:rule="size(self) < 2 || !self.exists(t, has(t.githubEvent) && has(t.githubEvent.workflowJob))",message="a workflowJob trigger must be the only trigger"
	ScaleUpTriggers []ScaleUpTrigger `json:"scaleUpTriggers,omitempty"`
	// CapacityReservations are added to what the metrics ask for. The webhook keeps one here for each job.
	CapacityReservations []CapacityReservation `json:"capacityReservations,omitempty"`
	// GitHubAPICredentialsFrom defaults to that of the target's template.
	GitHubAPICredentialsFrom *CredentialsSource `json:"githubAPICredentialsFrom,omitempty"`
}

// ScaleTargetRef names a pool in the same namespace.
type ScaleTargetRef struct {
	// Kind defaults to RunnerDeployment.
	// +kubebuilder:validation:Enum="";RunnerDeployment;RunnerSet
	Kind string `json:"kind,omitempty"`
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	Name string `json:"name"`
}

// MetricType is a way of measuring demand.
//
// +kubebuilder:validation:Enum=PercentageRunnersBusy;TotalNumberOfQueuedAndInProgressWorkflowRuns
type MetricType string

const (
	// BusyMetric steps up or down by the share of runners that are busy.
	BusyMetric MetricType = "PercentageRunnersBusy"
	// QueueMetric counts the jobs that the pool could run, despite its name.
	QueueMetric MetricType = "TotalNumberOfQueuedAndInProgressWorkflowRuns"
)

// Decimal is a number that is not negative, in a string. An empty one stands for the default.
//
// +kubebuilder:validation:MaxLength=32
// +kubebuilder:validation:XValidation:rule="self.matches('^(([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]{1,2})?)?$')",message="must be a number that is not negative, such as '0.5'"
type Decimal string

// Metric is one measure of demand. A threshold that is no number is left to the rule of Decimal, whose message is clearer.
//
// +kubebuilder:validation:XValidation:rule="!has(self.scaleUpFactor) || size(self.scaleUpFactor) == 0 || self.?scaleUpAdjustment.orValue(0) == 0",fieldPath=".scaleUpAdjustment",message="set scaleUpFactor or scaleUpAdjustment, not both"
// +kubebuilder:validation:XValidation:rule="!has(self.scaleDownFactor) || size(self.scaleDownFactor) == 0 || self.?scaleDownAdjustment.orValue(0) == 0",fieldPath=".scaleDownAdjustment",message="set scaleDownFactor or scaleDownAdjustment, not both"
// +kubebuilder:validation:XValidation:rule="has(self.scaleUpThreshold) && !self.scaleUpThreshold.matches('^(([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]{1,2})?)?$') || has(self.scaleDownThreshold) && !self.scaleDownThreshold.matches('^(([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]{1,2})?)?$') || (!has(self.scaleDownThreshold) || size(self.scaleDownThreshold) == 0 ? 0.3 : double(self.scaleDownThreshold)) <= (!has(self.scaleUpThreshold) || size(self.scaleUpThreshold) == 0 ? 0.8 : double(self.scaleUpThreshold))",fieldPath=".scaleDownThreshold",message="scaleDownThreshold (default 0.3) must not exceed scaleUpThreshold (default 0.8)"
type Metric struct {
	Type MetricType `json:"type"`
	// RepositoryNames are the repositories, without their owner, whose jobs an organization's pool counts.
	RepositoryNames []string `json:"repositoryNames,omitempty"`
	// ScaleUpThreshold is the busy share from which the pool grows. The default is 0.8.
	ScaleUpThreshold Decimal `json:"scaleUpThreshold,omitempty"`
	// ScaleDownThreshold is the busy share below which the pool shrinks. The default is 0.3.
	ScaleDownThreshold Decimal `json:"scaleDownThreshold,omitempty"`
	// ScaleUpFactor defaults to 1.3.
	ScaleUpFactor Decimal `json:"scaleUpFactor,omitempty"`
	// ScaleDownFactor defaults to 0.7.
	ScaleDownFactor Decimal `json:"scaleDownFactor,omitempty"`
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	ScaleUpAdjustment int32 `json:"scaleUpAdjustment,omitempty"`
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	ScaleDownAdjustment int32 `json:"scaleDownAdjustment,omitempty"`
}

// Timestamp is a time in RFC 3339. The API server's own check lets through forms that Go cannot read, and one such
// object would keep the controller from listing any.
//
// +kubebuilder:validation:Type=string
// +kubebuilder:validation:Format=date-time
// +kubebuilder:validation:Pattern=`^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[-+]([01]\d|2[0-3]):[0-5]\d)$`
type Timestamp struct {
	metav1.Time `json:",inline"`
}

// UnmarshalJSON keeps the offset that was written, which metav1.Time drops.
func (t *Timestamp) UnmarshalJSON(text []byte) error { return t.Time.Time.UnmarshalJSON(text) }

// ScheduledOverride is a window, which includes its start and excludes its end.
//
// +kubebuilder:validation:XValidation:rule="self.endTime > self.startTime",fieldPath=".endTime",message="must be after startTime"
// +kubebuilder:validation:XValidation:rule="!(self.?recurrenceRule.?frequency.orValue('Never') in ['Daily', 'Weekly', 'Monthly', 'Yearly']) || self.endTime <= self.startTime + duration({'Daily': '24h', 'Weekly': '168h', 'Monthly': '744h', 'Yearly': '8784h'}[self.recurrenceRule.frequency])",fieldPath=".endTime",message="a window must be no longer than the period of recurrenceRule.frequency"
type ScheduledOverride struct {
	StartTime Timestamp `json:"startTime"`
	EndTime   Timestamp `json:"endTime"`
	// MinReplicas defaults to the spec's.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	MinReplicas    *int32         `json:"minReplicas,omitempty"`
	RecurrenceRule RecurrenceRule `json:"recurrenceRule,omitzero"`
}

// Frequency is how often a window repeats, in UTC. An empty one means never.
//
// +kubebuilder:validation:Enum="";Daily;Weekly;Monthly;Yearly
type Frequency string

// The frequencies.
const (
	Daily   Frequency = "Daily"
	Weekly  Frequency = "Weekly"
	Monthly Frequency = "Monthly"
	Yearly  Frequency = "Yearly"
)

// RecurrenceRule repeats a window.
type RecurrenceRule struct {
	Frequency Frequency `json:"frequency,omitempty"`
	// UntilTime is the latest time at which a window starts.
	UntilTime Timestamp `json:"untilTime,omitzero"`
}

// ScaleUpTrigger reserves capacity when GitHub's webhook reports an event.
type ScaleUpTrigger struct {
	GitHubEvent GitHubEvent `json:"githubEvent,omitzero"`
	// Amount is accepted, and unused: a job reserves one runner.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	Amount int32 `json:"amount,omitempty"`
	// Duration is how long a reservation lasts if its job is not reported completed. The default is 10m.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^(0|([0-9]+([.][0-9]+)?(h|m|s|ms))+)$') && duration(self) >= duration('0s')",message="must be a duration such as 90s, 30m or 1h30m"
	Duration metav1.Duration `json:"duration,omitzero"`
}

// GitHubEvent is a kind of delivery. Only WorkflowJob has an effect.
type GitHubEvent struct {
	WorkflowJob *AnyEvent         `json:"workflowJob,omitempty"`
	CheckRun    *CheckRunEvent    `json:"checkRun,omitempty"`
	PullRequest *PullRequestEvent `json:"pullRequest,omitempty"`
	Push        *AnyEvent         `json:"push,omitempty"`
}

// AnyEvent has no filters.
type AnyEvent struct{}

// CheckRunEvent is accepted, and does nothing.
type CheckRunEvent struct {
	Types        []string `json:"types,omitempty"`
	Status       string   `json:"status,omitempty"`
	Names        []string `json:"names,omitempty"`
	Repositories []string `json:"repositories,omitempty"`
}

// PullRequestEvent is accepted, and does nothing.
type PullRequestEvent struct {
	Types    []string `json:"types,omitempty"`
	Branches []string `json:"branches,omitempty"`
}

// CapacityReservation asks for more runners until it expires.
type CapacityReservation struct {
	Name string `json:"name,omitempty"`
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	Replicas int32 `json:"replicas,omitempty"`
	// EffectiveTime is when the reservation began to age. It delays nothing.
	EffectiveTime Timestamp `json:"effectiveTime,omitzero"`
	// ExpirationTime is unset while the reservation waits for room below maxReplicas.
	ExpirationTime Timestamp `json:"expirationTime,omitzero"`
}

// AutoscalerStatus holds the last decision, which the next one builds on.
type AutoscalerStatus struct {
	Observation     `json:",inline"`
	DesiredReplicas *int32 `json:"desiredReplicas,omitempty"`
	// MetricReplicas is what the metrics last asked for. It stands between polls, and while GitHub fails.
	MetricReplicas             *int32       `json:"metricReplicas,omitempty"`
	LastSuccessfulScaleOutTime *metav1.Time `json:"lastSuccessfulScaleOutTime,omitempty"`
	// ScheduledOverridesSummary is the next change of the minimum, as min=N time=T.
	ScheduledOverridesSummary string `json:"scheduledOverridesSummary,omitempty"`
	// Warnings name settings that are valid, but will not do what they seem to.
	Warnings []string `json:"warnings,omitempty"`
}
