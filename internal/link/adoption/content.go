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
	"github.com/crdlink/crdlink/internal/link/fields"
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
	owners := fields.OwnersOf(live.ManagedFields)
	undeclared := owners.Ours.Union(owners.Others).Leaves().Difference(owners.Ours)

	var paths []fieldpath.Path
	for _, entry := range authors(live) {
		for path := range fields.Of(entry).Intersection(undeclared).All() {
			value, found := fields.ValueAt(object.Object, path)
			// In another version of the kind, the field may go by another name.
			hasValue := !isEmpty(value) || !found && entry.APIVersion != object.GetAPIVersion()
			if hasValue && !identifies(path, owners.Ours) && !isBookkeeping(path, entry.Manager) {
				paths = append(paths, path.Copy())
			}
		}
	}
	return paths
}

// identifies reports whether a path ends in the key of a declared list item, such as the protocol that a port gets by default.
func identifies(path fieldpath.Path, declared *fieldpath.Set) bool {
	item := path[:len(path)-1]
	return len(item) > 0 && fields.IsKeyOf(item[len(item)-1], path[len(item)]) && declared.Has(item)
}

// withoutDefaults drops the fields that the server would put back if they were taken out. A client-side
// apply owns every default, and only the server knows which they are.
func withoutDefaults(ctx context.Context, client *cluster.Client, resource cluster.Resource, object *unstructured.Unstructured, paths []fieldpath.Path) ([]fieldpath.Path, error) {
	bare := object.DeepCopy()
	for _, path := range paths {
		removeAt(bare.Object, path)
	}
	var answer cluster.Item
	err := client.DryRun().Update(ctx, resource, object.GetNamespace(), object.GetName(), bare, &answer)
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
		value, _ := fields.ValueAt(object.Object, path)
		again, found := fields.ValueAt(defaulted.Object, path)
		return found && reflect.DeepEqual(value, again)
	}), nil
}

// removeAt takes out the field or list item at path. An item that loses its key goes whole.
func removeAt(object map[string]any, path fieldpath.Path) {
	if len(path) > 2 && fields.IsKeyOf(path[len(path)-2], path[len(path)-1]) {
		path = path[:len(path)-1]
	}
	fields.Remove(object, path)
	// A default such as a CRD's conversion comes back only if its whole map is missing.
	parent, _ := fields.ValueAt(object, path[:len(path)-1])
	if children, isMap := parent.(map[string]any); isMap && len(children) == 0 && len(path) > 2 && path[len(path)-2].FieldName != nil {
		removeAt(object, path[:len(path)-1])
	}
}

// isEmpty holds for null and for an empty map or list. An empty string may be a key that somebody relies on.
func isEmpty(field any) bool {
	switch field.(type) {
	case map[string]any, []any:
		return reflect.ValueOf(field).Len() == 0
	}
	return field == nil
}
