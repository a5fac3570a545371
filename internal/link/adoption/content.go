package adoption

import (
	"context"
	"errors"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/manifest"
)

// ForeignContent names the fields of a live object that no row declared, and that are neither status, defaults nor bookkeeping.
func ForeignContent(ctx context.Context, client *cluster.Client, resource cluster.Resource, item cluster.Item) ([]string, error) {
	var live metav1.PartialObjectMetadata
	if err := item.Into(&live); err != nil {
		return nil, err
	}
	object, err := item.Object(resource)
	if err != nil {
		return nil, err
	}
	paths := undeclaredFields(&live.ObjectMeta, object)
	if len(paths) == 0 {
		return nil, nil
	}
	paths, err = withoutDefaults(ctx, client, resource, object, paths)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, path := range paths {
		if resource.GroupKind() == manifest.SecretKind {
			path = path[:1] // even its keys stay out of logs
		}
		names = append(names, path.String())
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// undeclaredFields returns the fields with a value that only others have set, less bookkeeping.
func undeclaredFields(live *metav1.ObjectMeta, object *unstructured.Unstructured) []fieldpath.Path {
	declared, dropped := declaredFields(live), droppedFields(live)
	all := fieldsOf(live, func(metav1.ManagedFieldsEntry) bool { return true })
	undeclared := all.Leaves().Difference(declared)

	var paths []fieldpath.Path
	for _, entry := range authors(live) {
		fields := parseFields(entry.FieldsV1.GetRawBytes())
		for path := range fields.Intersection(undeclared).All() {
			value, found := valueAt(object.Object, path)
			// In another version of the kind, the field may go by another name.
			hasValue := !isEmpty(value) || !found && entry.APIVersion != object.GetAPIVersion()
			if hasValue && !inDroppedItem(path, dropped) && !identifies(path, declared) && !isBookkeeping(path, entry.Manager) {
				paths = append(paths, path.Copy())
			}
		}
	}
	return paths
}

// identifies reports whether a path ends in the key of a declared list item, such as the protocol that a port gets by default.
func identifies(path fieldpath.Path, declared *fieldpath.Set) bool {
	item := path[:len(path)-1]
	return len(item) > 0 && isKeyOf(item[len(item)-1], path[len(item)]) && declared.Has(item)
}

// inDroppedItem reports whether a path leads into a list item, such as a container, that a row once declared.
func inDroppedItem(path fieldpath.Path, dropped *fieldpath.Set) bool {
	for i, element := range path {
		if element.Key != nil && dropped.Has(path[:i+1]) {
			return true
		}
	}
	return false
}

// withoutDefaults drops the fields that the server would put back if they were taken out. A client-side
// apply owns every default, and only the server knows which they are.
func withoutDefaults(ctx context.Context, client *cluster.Client, resource cluster.Resource, object *unstructured.Unstructured, paths []fieldpath.Path) ([]fieldpath.Path, error) {
	bare := object.DeepCopy()
	for _, path := range paths {
		removeAt(bare.Object, path)
	}
	var answer cluster.Item
	err := client.DryRunUpdate(ctx, resource, object.GetNamespace(), object.GetName(), bare, &answer)
	refused := errors.As(err, new(*apierrors.StatusError)) && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err)
	if refused {
		return paths, nil // in doubt, it is content
	}
	if err != nil {
		return nil, err
	}
	defaulted, err := answer.Object(resource)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(paths, func(path fieldpath.Path) bool {
		value, _ := valueAt(object.Object, path)
		again, found := valueAt(defaulted.Object, path)
		return found && reflect.DeepEqual(value, again)
	}), nil
}
