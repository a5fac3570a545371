package v1alpha1

// Step holds actions, which run in the order event, finalizers, delete, patch, apply.
type Step struct {
	// Event records an Event about the object.
	Event *Event `json:"event,omitempty"`
	// Finalizers edits the object's finalizers.
	Finalizers *Finalizers `json:"finalizers,omitempty"`
	// Delete deletes the object with no grace period. Only events run after it.
	Delete bool `json:"delete,omitempty"`
	// Patch changes the object.
	Patch *Patch `json:"patch,omitempty"`
	// Apply creates or changes another object.
	Apply *Apply `json:"apply,omitempty"`
}

// Next holds actions, which run in the order event, finalizers, patches, delete.
type Next struct {
	// Event records an Event about the object.
	Event *Event `json:"event,omitempty"`
	// Finalizers edits the object's finalizers.
	Finalizers *Finalizers `json:"finalizers,omitempty"`
	// Patches change the object. When there are any, StatusTemplate is ignored.
	Patches []Patch `json:"patches,omitempty"`
	// StatusTemplate is short for one patch whose root is status.
	StatusTemplate string `json:"statusTemplate,omitempty"`
	// StatusSubresource receives StatusTemplate. It is status by default; an empty string is the main resource.
	StatusSubresource *string `json:"statusSubresource,omitempty"`
	// StatusPatchAs is the user who sends StatusTemplate.
	StatusPatchAs *Impersonation `json:"statusPatchAs,omitempty"`
	// Delete deletes the object with no grace period.
	Delete bool `json:"delete,omitempty"`
}

// Event is a Kubernetes Event.
type Event struct {
	// Type is Normal or Warning. Events of other types are dropped.
	Type string `json:"type,omitempty"`
	// Reason is a short cause in camel case.
	Reason string `json:"reason,omitempty"`
	// Message is literal text, not a template.
	Message string `json:"message,omitempty"`
}

// Finalizers is an edit of metadata.finalizers. Removals come first.
type Finalizers struct {
	// Add lists finalizers to append when they are missing.
	Add []Finalizer `json:"add,omitempty"`
	// Remove lists finalizers to take away.
	Remove []Finalizer `json:"remove,omitempty"`
	// Empty takes away every finalizer.
	Empty bool `json:"empty,omitempty"`
}

// Finalizer is one entry of metadata.finalizers.
type Finalizer struct {
	// Value is the finalizer's name.
	Value string `json:"value,omitempty"`
}

// Patch is a change to the matched object.
type Patch struct {
	// Template is a Go template over the object that renders the patch as YAML.
	Template string `json:"template,omitempty"`
	// Root is a top-level field, such as status, that the patch is relative to.
	Root string `json:"root,omitempty"`
	// Subresource receives the patch in place of the main resource.
	Subresource string `json:"subresource,omitempty"`
	// Type is strategic by default for Pods and Nodes, and merge for other kinds.
	// +kubebuilder:validation:Enum=json;merge;strategic
	Type PatchType `json:"type,omitempty"`
	// Impersonation is the user who sends the patch.
	Impersonation *Impersonation `json:"impersonation,omitempty"`
}

// Apply creates an object, or patches it when it exists.
type Apply struct {
	// Template is a Go template over the matched object that renders a whole object as YAML.
	Template string `json:"template,omitempty"`
	// Subresource is patched in place of the main resource; nothing is then created.
	Subresource string `json:"subresource,omitempty"`
	// Type says how an existing object is patched; apply by default. With create, which kwok does not have, an
	// existing object is left alone.
	// +kubebuilder:validation:Enum=apply;merge;strategic;create
	Type PatchType `json:"type,omitempty"`
	// Impersonation is the user who sends the requests. It is ignored in Pod and Node Stages.
	Impersonation *Impersonation `json:"impersonation,omitempty"`
}

// PatchType is the way in which a Patch or an Apply changes an object.
type PatchType string

// The patch types.
const (
	PatchTypeJSON      PatchType = "json"
	PatchTypeMerge     PatchType = "merge"
	PatchTypeStrategic PatchType = "strategic"
	PatchTypeApply     PatchType = "apply"
	PatchTypeCreate    PatchType = "create"
)

// Impersonation names a user to act as.
type Impersonation struct {
	// Username is the user's name.
	Username string `json:"username"`
}
