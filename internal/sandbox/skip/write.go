package skip

import (
	"context"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/internal/kube/hostroute"
)

// holdTimeout bounds how long somebody's write is kept waiting. After it, the work goes on in the background.
const holdTimeout = 10 * time.Second

// AfterWrite takes the etcd key of a write that is stored but not yet acknowledged, and returns once
// the webhooks that it affects are skipped, or no longer skipped. A watch alone would be too late for the
// writer's next request: that would fail, or pass without a warning if the webhook's failures are ignored.
func (c *Controller) AfterWrite(ctx context.Context, etcdKey string) {
	keys := c.affectedBy(etcdKey)
	if len(keys) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, holdTimeout)
	defer cancel()
	for _, key := range keys {
		// The controller's own write would wait for itself.
		if own := c.writing.Load(); own == nil || *own != key {
			c.process(ctx, key)
		}
	}
}

func (c *Controller) affectedBy(etcdKey string) []objectKey {
	if path, found := strings.CutPrefix(etcdKey, "/registry/services/specs/"); found {
		namespace, name, _ := strings.Cut(path, "/")
		return c.references.naming(types.NamespacedName{Namespace: namespace, Name: name})
	}
	if path, found := strings.CutPrefix(etcdKey, "/registry/configmaps/"); found && strings.Contains(path, "/"+hostroute.NamePrefix) {
		namespace, _, _ := strings.Cut(path, "/")
		return c.references.inNamespace(namespace)
	}
	for _, resource := range []schema.GroupVersionResource{mutatingWebhooks, validatingWebhooks} {
		if name, found := strings.CutPrefix(etcdKey, "/registry/"+resource.Resource+"/"); found {
			return []objectKey{{resource, name}}
		}
	}
	return nil
}

// write turns current into desired, and returns the result: current itself if they are equal. Nil stands for no object.
func (c *Controller) write(ctx context.Context, key objectKey, current, desired *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if equality.Semantic.DeepEqual(current, desired) {
		return current, nil
	}
	c.writing.Store(&key)
	defer c.writing.Store(nil)
	client := c.opts.Client.Resource(key.resource)
	switch {
	case desired == nil:
		return nil, client.Delete(ctx, key.name, metav1.DeleteOptions{})
	case current == nil:
		return client.Create(ctx, desired, metav1.CreateOptions{FieldManager: fieldManager})
	}
	return client.Update(ctx, desired, metav1.UpdateOptions{FieldManager: fieldManager})
}
