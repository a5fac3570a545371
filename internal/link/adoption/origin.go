// Package adoption tells an object that a row created from one that was there before it, and finds
// the content of the second kind that belongs to somebody else.
package adoption

import (
	"bytes"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/link/inventory"
)

// These are stored on users' objects, so they must never change.
const (
	// OriginAnnotation says whether a row created an object. It is Unknown for some that the first release applied.
	OriginAnnotation = "crdlink.dev/origin"
	Created          = "created"
	Adopted          = "adopted"
	Unknown          = "unknown"

	// DroppedAnnotation lists, in the FieldsV1 format, the fields that a row once declared and that
	// outlived the declaration because another manager shares them.
	DroppedAnnotation = "crdlink.dev/dropped-fields-v1"
)

// OriginOf tells whether a live object existed before any row applied it.
func OriginOf(live *metav1.ObjectMeta) string {
	if live.Annotations[inventory.OwnerAnnotation] == "" {
		return Adopted
	}
	if origin, recorded := live.Annotations[OriginAnnotation]; recorded {
		return origin
	}
	// The first release recorded no origin. It certainly created an object that it alone wrote at that second.
	origin := Unknown
	for _, entry := range live.ManagedFields {
		if entry.Subresource != "" || live.CreationTimestamp.Before(entry.Time) {
			continue
		}
		if entry.Manager != cluster.FieldManager {
			return Unknown
		}
		origin = Created
	}
	return origin
}

// Dropped returns the value that DroppedAnnotation needs after an apply, or false if the present one will do.
func Dropped(before, after *metav1.ObjectMeta) (string, bool) {
	kept := fieldsOf(after, func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager != cluster.FieldManager })
	dropped := declaredFields(before).Difference(declaredFields(after)).Intersection(kept)
	if dropped.Empty() {
		return "", false
	}
	text, err := dropped.Union(droppedFields(after)).ToJSON()
	return string(text), err == nil
}

// declaredFields returns those that a row declares now, or has on record as dropped.
func declaredFields(live *metav1.ObjectMeta) *fieldpath.Set {
	ours := fieldsOf(live, func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == cluster.FieldManager })
	return ours.Union(droppedFields(live))
}

func droppedFields(live *metav1.ObjectMeta) *fieldpath.Set {
	return parseFields([]byte(live.Annotations[DroppedAnnotation]))
}

func fieldsOf(live *metav1.ObjectMeta, selected func(metav1.ManagedFieldsEntry) bool) *fieldpath.Set {
	fields := fieldpath.NewSet()
	for _, entry := range live.ManagedFields {
		if entry.FieldsV1 != nil && selected(entry) {
			fields = fields.Union(parseFields(entry.FieldsV1.GetRawBytes()))
		}
	}
	return fields
}

// parseFields gives the empty set for a missing or damaged record. A key of a Secret's stringData is stored in its data, so it counts as both.
func parseFields(text []byte) *fieldpath.Set {
	fields := fieldpath.NewSet()
	if fields.FromJSON(bytes.NewReader(text)) != nil {
		return fieldpath.NewSet()
	}
	for key := range fields.WithPrefix(fieldpath.FieldNameElement("stringData")).All() {
		fields.Insert(append(fieldpath.MakePathOrDie("data"), key...))
	}
	return fields
}
