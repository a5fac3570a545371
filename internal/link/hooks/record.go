package hooks

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/apply"
)

const (
	recordPrefix = "crdlink-hooks-"
	recordLabel  = "crdlink.dev/hooks"
	recordFormat = "1"
)

// IsRecord reports whether a live object is the record of a chart's hooks.
func IsRecord(ref manifest.Ref, labels map[string]string) bool {
	return ref.GroupKind() == manifest.SecretKind && strings.HasPrefix(ref.Name, recordPrefix) && labels[recordLabel] != ""
}

// record is what the cluster remembers of a chart's hooks. It is a Secret, since a delete hook may be one.
type record struct {
	// Digest is that of the YAML.
	Digest string `json:"digest"`
	// Run is on each hook that this install, upgrade or refresh has created, so that a later process can carry on.
	Run     string  `json:"run"`
	Refresh bool    `json:"refresh,omitempty"`
	Events  []Event `json:"events"`
	// Due holds those of Events whose hooks have yet to succeed.
	Due []Event `json:"due,omitempty"`
	// Deleting is set once the pre-delete hooks have succeeded.
	Deleting bool `json:"deleting,omitempty"`

	// The rest is for a teardown that has no YAML. Namespace is for objects that name none.
	Namespace string         `json:"namespace"`
	Workloads []manifest.Ref `json:"workloads,omitempty"`
	// Resources are the custom resources of a chart that has no workload of its own.
	Resources   []manifest.Ref `json:"resources,omitempty"`
	DeleteHooks []Hook         `json:"deleteHooks,omitempty"`
}

// situation is what decides which hooks are due.
type situation struct {
	// stored is nil if there is no record.
	stored *record
	digest string
	// installed is set if any of the chart's workloads exists.
	installed bool
	refresh   bool
}

// next returns the progress that a run starts from. A new run has no ID yet.
func (s situation) next() record {
	begin := func(events ...Event) record { return record{Digest: s.digest, Events: events, Due: events} }
	unchanged := s.stored != nil && s.stored.Digest == s.digest && !s.stored.Deleting
	installing := s.stored != nil && slices.Contains(s.stored.Due, PostInstall) && !s.stored.Refresh
	switch {
	case unchanged && len(s.stored.Due) > 0 && (s.installed || installing):
		return *s.stored
	case !s.installed, installing && slices.Contains(s.stored.Due, PreInstall):
		return begin(PreInstall, PostInstall)
	case installing:
		return begin(PreUpgrade, PostInstall, PostUpgrade)
	case !unchanged:
		return begin(PreUpgrade, PostUpgrade)
	case s.refresh:
		again := begin(s.stored.Events...)
		again.Refresh = true
		return again
	}
	return *s.stored
}

// due returns those of events that are.
func (r *record) due(events []Event) []Event {
	return slices.DeleteFunc(slices.Clone(events), func(event Event) bool { return !slices.Contains(r.Due, event) })
}

// readRecord returns nil if there is none. It also returns the Secret's annotations.
func readRecord(ctx context.Context, client *cluster.Client, ref manifest.Ref) (*record, map[string]string, error) {
	var secret corev1.Secret
	err := client.Get(ctx, cluster.Secrets, ref.Namespace, ref.Name, &secret)
	if apierrors.IsNotFound(err) {
		return nil, nil, nil
	}
	if err != nil {
		return nil, nil, err
	}
	var stored record
	if string(secret.Data["format"]) != recordFormat || json.Unmarshal(secret.Data["record"], &stored) != nil {
		return nil, nil, &apply.Failure{Message: fmt.Sprintf("the record of hooks in %s is damaged, or is from a later crdlink; upgrade crdlink, or delete it", ref)}
	}
	return &stored, secret.Annotations, nil
}

func (r *record) save(ctx context.Context, client *cluster.Client, ref manifest.Ref, marks map[string]string) error {
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	body, err := json.Marshal(corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: ref.Kind},
		ObjectMeta: metav1.ObjectMeta{Name: ref.Name, Labels: map[string]string{recordLabel: "record"}, Annotations: marks},
		Data:       map[string][]byte{"format": []byte(recordFormat), "record": text},
	})
	if err != nil {
		return err
	}
	return client.Apply(ctx, cluster.Secrets, ref.Namespace, ref.Name, body, nil)
}
