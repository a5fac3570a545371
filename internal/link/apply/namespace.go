package apply

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdlink/crdlink/internal/kube/cluster"
)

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
