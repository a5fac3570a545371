package desired

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
)

// revisionFormat is the version of what a ControllerRevision holds.
const revisionFormat = 1

type pattern string

const (
	standalone   pattern = "standalone"
	leaderWorker pattern = "leaderWorker"
	custom       pattern = "custom"
)

// shape is all that decides an instance's pods. It leaves out replicas, so that scaling rolls nothing.
type shape struct {
	Format     int         `json:"format"`
	Pattern    pattern     `json:"pattern"`
	Components []component `json:"components"`
	// Profiles are those that went into the components. Origin is a hash of what the role itself said at the time.
	Profiles map[string]profile `json:"profiles,omitempty"`
	Origin   string             `json:"origin,omitempty"`
}

type component struct {
	Name string `json:"name"`
	Size int32  `json:"size"`
	// Subdomain is empty for pods that have no name in DNS.
	Subdomain string                 `json:"subdomain,omitempty"`
	Template  corev1.PodTemplateSpec `json:"template"`
	// Ports are those that it asks for, and Variables tell its pods of those and of other pods.
	Ports     []allocation `json:"ports,omitempty"`
	Variables []variable   `json:"variables,omitempty"`
}

// Size is the number of pods in an instance.
func (s shape) Size() (pods int64) {
	for _, c := range s.Components {
		pods += int64(c.Size)
	}
	return pods
}

// Revision is one version of a role's pods.
type Revision struct {
	Hash string
	shape
	encoded []byte
	order   order
}

func newRevision(s shape) (*Revision, error) {
	s.Format = revisionFormat
	encoded, err := json.Marshal(s)
	return &Revision{Hash: hashOf(encoded), shape: s, encoded: encoded, order: orderOf(s)}, err
}

func hashOf(encoded []byte) string {
	sum := sha256.Sum256(encoded)
	return fmt.Sprintf("%x", sum[:5])
}

func (s shape) component(name string) *component {
	if i := slices.IndexFunc(s.Components, func(c component) bool { return c.Name == name }); i >= 0 {
		return &s.Components[i]
	}
	return nil
}

// Equivalent reports whether a stored revision can stand for one that has just been rendered.
func Equivalent(stored, rendered *Revision) bool {
	return Compare(stored, rendered) == Same && stored.Origin == rendered.Origin
}

// ReadRevision decodes what ControllerRevision stored.
func ReadRevision(stored *appsv1.ControllerRevision) (*Revision, error) {
	revision := &Revision{Hash: stored.Labels[appsv1.ControllerRevisionHashLabelKey], encoded: stored.Data.Raw}
	if err := json.Unmarshal(stored.Data.Raw, &revision.shape); err != nil {
		return nil, fmt.Errorf("reading ControllerRevision %s: %w", stored.Name, err)
	}
	if revision.Format != revisionFormat {
		return nil, fmt.Errorf("ControllerRevision %s has format %d, which this version cannot read; upgrade the controller", stored.Name, revision.Format)
	}
	revision.order = orderOf(revision.shape)
	return revision, nil
}

// Request is a hash of all that the role asks for. The content of a profile counts only if an edit to it is to roll the role.
func (r *Role) Request() string {
	rolling := map[string]rbg.ProfileSpec{}
	for name, source := range r.group.surroundings.Profiles {
		used := slices.ContainsFunc(r.spec.EngineRuntimes, func(entry rbg.EngineRuntime) bool { return entry.ProfileName == name })
		if used && source.Spec.UpdateStrategy == rbg.ProfileRollingUpdate {
			rolling[name] = source.Spec
		}
	}
	content, _ := json.Marshal(rolling) // it came from JSON
	return hashOf(slices.Concat(r.withoutProfiles(), content, []byte(r.group.topologyKey)))
}

// ControllerRevision stores the role's newest revision.
func (r *Role) ControllerRevision(number int64) *appsv1.ControllerRevision {
	labels := r.labels()
	labels[appsv1.ControllerRevisionHashLabelKey] = r.Newest.Hash
	return &appsv1.ControllerRevision{
		ObjectMeta: r.group.meta(r.qualifiedName()+"-"+r.Newest.Hash, labels),
		Revision:   number,
		Data:       runtime.RawExtension{Raw: r.Newest.encoded},
	}
}

// Difference is the largest way in which two revisions differ.
type Difference int

// The differences, in rising order.
const (
	Same Difference = iota
	Metadata
	Images
	Structure
)

// Compare goes by content, not by hash, so that a controller which encodes pods differently rolls nothing.
// A revision that is not known, and so nil, differs in structure from any other.
func Compare(a, b *Revision) Difference {
	if a == nil || b == nil || a.Pattern != b.Pattern || len(a.Components) != len(b.Components) {
		return Structure
	}
	if a == b {
		return Same
	}
	found := Same
	for i := range a.Components {
		found = max(found, compareComponents(a.Components[i], b.Components[i]))
	}
	return found
}

func compareComponents(a, b component) Difference {
	found := Same
	if !equality.Semantic.DeepEqual(a.Template.ObjectMeta, b.Template.ObjectMeta) {
		found = Metadata
	}
	a.Template.ObjectMeta, b.Template.ObjectMeta = metav1.ObjectMeta{}, metav1.ObjectMeta{}
	ours := slices.Clone(a.Template.Spec.Containers)
	theirs := b.Template.Spec.Containers
	for i := range min(len(ours), len(theirs)) {
		if ours[i].Image != theirs[i].Image {
			found = Images
			ours[i].Image = theirs[i].Image
		}
	}
	a.Template.Spec.Containers = ours
	if !equality.Semantic.DeepEqual(a, b) {
		return Structure
	}
	return found
}
