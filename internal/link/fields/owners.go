package fields

import (
	"bytes"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/crdlink/crdlink/internal/kube/cluster"
)

// Of returns the fields of one entry, or none if it is damaged. A key of a Secret's stringData is stored in its data, so it counts as both.
func Of(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
	owned := parse(entry)
	for key := range owned.WithPrefix(fieldpath.FieldNameElement("stringData")).All() {
		owned.Insert(append(fieldpath.MakePathOrDie("data"), key...))
	}
	return owned
}

func parse(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
	owned := fieldpath.NewSet()
	if entry.FieldsV1 == nil || owned.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes())) != nil {
		return fieldpath.NewSet()
	}
	return owned
}

// Owners divides the fields of a live object. A field may be in both sets.
type Owners struct {
	// Ours are those that a row declared when it last applied the object.
	Ours, Others *fieldpath.Set
}

// OwnersOf reads an object's managed fields.
func OwnersOf(entries []metav1.ManagedFieldsEntry) Owners {
	owners := Owners{fieldpath.NewSet(), fieldpath.NewSet()}
	for _, entry := range entries {
		if entry.Manager == cluster.FieldManager {
			owners.Ours = owners.Ours.Union(Of(entry))
		} else {
			owners.Others = owners.Others.Union(Of(entry))
		}
	}
	return owners
}

// Below returns the part of a set that lies below path, relative to it.
func Below(set *fieldpath.Set, path fieldpath.Path) *fieldpath.Set {
	for _, element := range path {
		set = set.WithPrefix(element)
	}
	return set
}

// Touches reports whether a set has the field at path, or one below it.
func Touches(set *fieldpath.Set, path fieldpath.Path) bool {
	return set.Has(path) || !Below(set, path).Empty()
}

// Dropped returns the fields that a row has declared and that body lacks. Each is as large as it can be without taking
// a field that only others have set, but a list item goes whole.
func (o Owners) Dropped(body map[string]any) *fieldpath.Set {
	foreign := o.Others.Union(o.Ours).Leaves().Difference(o.Ours)
	dropped := fieldpath.NewSet()
	for path := range o.Ours.All() {
		if Has(body, path) || Name(path, 0) == "stringData" {
			continue
		}
		for length := 1; length <= len(path); length++ {
			part := path[:length]
			isItem := part[length-1].FieldName == nil
			if !Has(body, part) && (isItem || Below(foreign, part).Empty()) {
				dropped.Insert(part.Copy())
				break
			}
		}
	}
	return dropped
}

// Take returns the entries with the given fields, and all below them, left to crdlink's apply alone. An apply that lacks
// them then removes them. It reports false if that apply would do so as things stand.
func Take(entries []metav1.ManagedFieldsEntry, taken *fieldpath.Set, apiVersion string) ([]metav1.ManagedFieldsEntry, bool) {
	entries = slices.Clone(entries)
	if !slices.ContainsFunc(entries, isOurApply) {
		entries = append(entries, metav1.ManagedFieldsEntry{Manager: cluster.FieldManager, Operation: metav1.ManagedFieldsOperationApply, APIVersion: apiVersion})
	}
	var result []metav1.ManagedFieldsEntry
	needed := false
	for _, entry := range entries {
		before := parse(entry)
		after := before.RecursiveDifference(taken)
		if isOurApply(entry) {
			after = before.Union(taken)
			for path := range taken.All() {
				needed = needed || !Touches(before, path)
			}
		} else {
			needed = needed || !after.Equals(before)
		}
		text, _ := after.ToJSON() // it came from JSON
		entry.FieldsType, entry.FieldsV1 = "FieldsV1", metav1.NewFieldsV1(string(text))
		if !after.Empty() {
			result = append(result, entry)
		}
	}
	return result, needed
}

// Disown returns the entries with all below path left to others than crdlink's apply. That keeps the field itself if keepField is set.
func Disown(entries []metav1.ManagedFieldsEntry, path fieldpath.Path, keepField bool) []metav1.ManagedFieldsEntry {
	entries = slices.Clone(entries)
	for i, entry := range entries {
		if !isOurApply(entry) {
			continue
		}
		owned := parse(entry).RecursiveDifference(fieldpath.NewSet(path))
		if keepField {
			owned.Insert(path)
		}
		text, _ := owned.ToJSON() // it came from JSON
		entries[i].FieldsV1 = metav1.NewFieldsV1(string(text))
	}
	return entries
}

// SameOwners reports whether two lists of entries differ in nothing but their times.
func SameOwners(a, b []metav1.ManagedFieldsEntry) bool {
	return slices.EqualFunc(a, b, func(a, b metav1.ManagedFieldsEntry) bool {
		return a.Manager == b.Manager && a.Operation == b.Operation && parse(a).Equals(parse(b))
	})
}

func isOurApply(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == cluster.FieldManager && entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == ""
}

// Keyed rewrites the positions in a path through object as the keys by which managed fields name those items.
// It stops at a list that is owned as a whole.
func (o Owners) Keyed(object any, path fieldpath.Path) (keyed fieldpath.Path, complete bool) {
	owned := o.Ours.Union(o.Others)
	for _, element := range path {
		object, _ = ValueAt(object, fieldpath.Path{element})
		if element.Index != nil {
			candidates := slices.Concat(slices.Collect(owned.Members.All()), slices.Collect(owned.Children.All()))
			i := slices.IndexFunc(candidates, func(candidate fieldpath.PathElement) bool { return Names(candidate, object) })
			if i < 0 {
				return keyed, false
			}
			element = candidates[i]
		}
		keyed = append(keyed, element)
		owned = owned.WithPrefix(element)
	}
	return keyed, true
}
