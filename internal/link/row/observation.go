package row

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"maps"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/pods"
	"github.com/crdlink/crdlink/internal/link/readiness"
)

// observation is all that a row keeps of one version of an object.
type observation struct {
	readiness.Result
	uid        types.UID
	version    string
	generation int64
	deleting   bool
	gone       bool
	finalizers []string
	// expendable is set for a finished Job that asked to be deleted: its verdict outlives it.
	expendable bool
	replicas   demand
	rollout    rollout
	revision   pods.Revision

	// The rest is set for custom resources only.
	spec, status     [sha256.Size]byte
	specAt, statusAt time.Time
}

// demand is what an object asks for in the way of replicas. The greatest of a row's objects counts.
type demand int

const (
	unstated demand = iota
	none
	some
)

func observationOf(judge *readiness.Judge, kind kinds.Kind, item cluster.Item) observation {
	s := observation{uid: item.UID, version: item.ResourceVersion, deleting: item.DeletedAt != nil, gone: item.Gone, finalizers: item.Finalizers}
	obj, err := item.Object(kind.Resource)
	if err != nil {
		s.Result = readiness.Result{Verdict: readiness.Unknown, Message: err.Error()}
		return s
	}
	s.generation = obj.GetGeneration()
	s.revision = pods.RevisionOf(obj)
	s.replicas = demandOf(obj.Object["spec"], 0)
	s.Result = judge.Object(obj, readiness.ContractOf(kind.Status))

	_, hasTTL, _ := unstructured.NestedInt64(obj.Object, "spec", "ttlSecondsAfterFinished")
	if hasTTL && kind.GroupKind() == manifest.JobKind {
		obj.SetDeletionTimestamp(nil)
		if result := judge.Object(obj, nil); result.Verdict == readiness.Ready || result.Verdict == readiness.Failed {
			s.Result, s.expendable = result, true
		}
	}
	if kind.GroupKind() == manifest.StatefulSetKind {
		s.rollout = rolloutOf(item)
	}
	if !manifest.BuiltIn(kind.Group) {
		s.spec, s.status = fingerprints(obj)
		s.specAt, s.statusAt = lastWrites(obj)
	}
	return s
}

func (s observation) heldBy() string {
	if len(s.finalizers) == 0 {
		return ""
	}
	return "; held by finalizer " + strings.Join(s.finalizers, ", ")
}

func fingerprints(obj *unstructured.Unstructured) (spec, status [sha256.Size]byte) {
	sum := func(value any) [sha256.Size]byte {
		data, _ := json.Marshal(value) // it came from JSON
		return sha256.Sum256(data)
	}
	rest := maps.Clone(obj.Object)
	delete(rest, "metadata")
	delete(rest, "status")
	return sum(rest), sum(obj.Object["status"])
}

// lastWrites reads, to the second, when the spec and the status were last changed.
func lastWrites(obj *unstructured.Unstructured) (spec, status time.Time) {
	spec = obj.GetCreationTimestamp().Time
	for _, entry := range obj.GetManagedFields() {
		if entry.Time == nil || entry.FieldsV1 == nil {
			continue
		}
		fields := entry.FieldsV1.GetRawBytes()
		wroteStatus := entry.Subresource == "status" || bytes.Contains(fields, []byte(`"f:status"`)) && !bytes.Contains(fields, []byte(`"f:spec"`))
		if wroteStatus && entry.Time.After(status) {
			status = entry.Time.Time
		}
		if !wroteStatus && (entry.Manager == cluster.FieldManager || bytes.Contains(fields, []byte(`"f:spec"`))) && entry.Time.After(spec) {
			spec = entry.Time.Time
		}
	}
	return spec, status
}

func demandOf(value any, depth int) demand {
	found := unstated
	switch value := value.(type) {
	case []any:
		for _, inner := range value {
			found = max(found, demandOf(inner, depth))
		}
	case map[string]any:
		for key, inner := range value {
			count, isCount := inner.(int64)
			switch {
			case isCount && (key == "replicas" || key == "instances") && count == 0:
				found = max(found, none)
			case isCount && (key == "replicas" || key == "instances"):
				found = some
			case depth < 2:
				found = max(found, demandOf(inner, depth+1))
			}
		}
	}
	return found
}
