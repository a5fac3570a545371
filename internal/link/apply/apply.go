package apply

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/manifest"
)

// Request is an object that is ready to be sent. It is kept as JSON, a fraction of its decoded size.
type Request struct {
	body     []byte
	isSecret bool
}

// Prepare adds annotations to obj, and drops the metadata that ties a saved object to the cluster it came from.
func Prepare(obj *unstructured.Unstructured, annotations map[string]string) (Request, error) {
	metadata, _ := obj.Object["metadata"].(map[string]any)
	metadata = maps.Clone(metadata)
	for _, key := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink"} {
		delete(metadata, key)
	}
	if len(annotations) > 0 {
		merged := map[string]any{}
		written, _ := metadata["annotations"].(map[string]any)
		maps.Copy(merged, written)
		for key, value := range annotations {
			merged[key] = value
		}
		metadata["annotations"] = merged
	}
	fields := maps.Clone(obj.Object)
	fields["metadata"] = metadata

	body, err := json.Marshal(fields)
	return Request{body: body, isSecret: obj.GroupVersionKind().GroupKind() == manifest.SecretKind}, err
}

// Annotated returns the request with one annotation set.
func (r Request) Annotated(key, value string) (Request, error) {
	var obj unstructured.Unstructured
	if err := obj.UnmarshalJSON(r.body); err != nil {
		return r, err
	}
	if err := unstructured.SetNestedField(obj.Object, value, "metadata", "annotations", key); err != nil {
		return r, err
	}
	var err error
	r.body, err = json.Marshal(obj.Object)
	return r, err
}

// Send applies the object and returns it as the cluster now has it.
func (r Request) Send(ctx context.Context, client *cluster.Client, resource cluster.Resource, ref manifest.Ref) (cluster.Item, *Failure) {
	if r.isSecret {
		ctx = cluster.WithWarningFilter(ctx, func(text string) string { return redact(text, r.body) })
	}
	var live cluster.Item
	if err := client.Apply(ctx, resource, ref.Namespace, ref.Name, r.body, &live); err != nil {
		failure := Classify(err)
		if r.isSecret {
			failure.Message = secretRefusal(err, r.body)
		}
		return live, failure
	}
	return live, nil
}

// EnsureNamespace creates a namespace, with annotations, unless it exists. A user who may
// not create namespaces gets no error here: applying into one tells whether it is there.
func EnsureNamespace(ctx context.Context, client *cluster.Client, name string, annotations map[string]string) error {
	err := client.Get(ctx, cluster.Namespaces, "", name, nil)
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		err = client.Create(ctx, cluster.Namespaces, "", metav1.PartialObjectMetadata{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"},
			ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: annotations},
		})
	}
	if err != nil && !apierrors.IsAlreadyExists(err) && !apierrors.IsForbidden(err) {
		return fmt.Errorf("creating namespace %s: %w", name, err)
	}
	return nil
}
