package host

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kube/cluster"
)

// sources reads the objects of one namespace afresh, and tells of each later change to one that it has read.
type sources struct {
	client    *cluster.Client
	namespace string
	watch     func(cluster.Query)
	watched   sets.Set[cluster.Query]
	// tokens is set once the ServiceAccount is known.
	*tokens
}

func newSources(ctx context.Context, client *cluster.Client, namespace string, changed func()) *sources {
	keepName := func(cluster.Item) (struct{}, bool) { return struct{}{}, true }
	watch := func(query cluster.Query) { cluster.Watch(ctx, client, query, keepName, changed) }
	return &sources{client: client, namespace: namespace, watch: watch, watched: sets.New[cluster.Query]()}
}

func (s *sources) get(ctx context.Context, resource cluster.Resource, name string, into any) (found bool, _ error) {
	if query := (cluster.Query{Resource: resource, Namespace: s.namespace, Fields: cluster.Named(name), MetadataOnly: true}); !s.watched.Has(query) {
		s.watched.Insert(query)
		s.watch(query)
	}
	err := s.client.Get(ctx, resource, s.namespace, name, into)
	if err != nil && !apierrors.IsNotFound(err) {
		return false, fmt.Errorf("reading %s %s: %w", resource.Kind, name, err)
	}
	return err == nil, nil
}

// Secret implements container.Sources.
func (s *sources) Secret(ctx context.Context, name string) (map[string][]byte, error) {
	secret := corev1.Secret{Data: map[string][]byte{}}
	if found, err := s.get(ctx, cluster.Secrets, name, &secret); !found {
		return nil, err
	}
	return secret.Data, nil
}

// ConfigMap implements container.Sources.
func (s *sources) ConfigMap(ctx context.Context, name string) (map[string][]byte, error) {
	configMap := corev1.ConfigMap{BinaryData: map[string][]byte{}}
	if found, err := s.get(ctx, cluster.ConfigMaps, name, &configMap); !found {
		return nil, err
	}
	for key, text := range configMap.Data {
		configMap.BinaryData[key] = []byte(text)
	}
	return configMap.BinaryData, nil
}
