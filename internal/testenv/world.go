package testenv

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/sandbox"
	"github.com/crdlink/crdlink/internal/testenv/poll"
)

// Timeout bounds every wait of a test.
const Timeout = poll.Timeout

// World is one test's share of a cluster: a namespace and an API group of its own.
// In any text that it is given, "NAMESPACE" and "example.test" stand for those.
type World struct {
	T         testing.TB
	Cluster   *sandbox.Cluster
	Namespace string
	Group     string
	// Kubeconfig has Namespace as its default.
	Kubeconfig string

	client dynamic.Interface
}

var worlds atomic.Int32

// NewWorld creates the namespace, and waits until pods can be created in it.
func NewWorld(t testing.TB, cluster *sandbox.Cluster) *World {
	t.Helper()
	name := fmt.Sprint("world", worlds.Add(1))
	w := &World{
		T: t, Cluster: cluster, Namespace: name, Group: name + "-example.org",
		Kubeconfig: filepath.Join(t.TempDir(), "kubeconfig"), client: dynamic.NewForConfigOrDie(cluster.Config),
	}
	config, err := clientcmd.LoadFromFile(cluster.Kubeconfig)
	require.NoError(t, err)
	config.Contexts[config.CurrentContext].Namespace = name
	require.NoError(t, clientcmd.WriteToFile(*config, w.Kubeconfig))
	w.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: NAMESPACE}}")
	w.Await("ServiceAccount", "default")
	return w
}

// In returns the same world, seen from another namespace.
func (w *World) In(namespace string) *World {
	other := *w
	other.Namespace = w.Expand(namespace)
	return &other
}

// Expand puts the world's names in text.
func (w *World) Expand(text string) string {
	return strings.NewReplacer("NAMESPACE", w.Namespace, "example.test", w.Group).Replace(text)
}

// Objects reads YAML.
func (w *World) Objects(yaml ...string) []manifest.Object {
	w.T.Helper()
	objects, err := manifest.Read("test.yaml", []byte(w.Expand(strings.Join(yaml, "\n---\n"))))
	require.NoError(w.T, err)
	manifest.GenerateNames(objects)
	return objects
}

// Apply applies YAML as somebody other than crdlink, waiting for its kinds to be served.
func (w *World) Apply(yaml ...string) {
	w.T.Helper()
	for _, obj := range w.Objects(yaml...) {
		view := w
		if obj.GetNamespace() != "" {
			view = w.In(obj.GetNamespace())
		}
		var err error
		Until(w.T, "the kind of "+obj.GetName()+" is served", func() bool {
			_, err = view.resource(obj.GroupVersionKind()).Apply(context.Background(), obj.GetName(), obj.Unstructured, metav1.ApplyOptions{FieldManager: "test", Force: true})
			return !apierrors.IsNotFound(err)
		})
		require.NoError(w.T, err)
	}
}

// Get returns an object, or nil. kind is a well-known kind, one of the world's group, or "group/version/Kind".
func (w *World) Get(kind, name string) *unstructured.Unstructured {
	w.T.Helper()
	obj, err := w.resource(w.kind(kind)).Get(context.Background(), w.Expand(name), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	require.NoError(w.T, err)
	return obj
}

// List returns the objects of a kind that match a label selector.
func (w *World) List(kind, selector string) []unstructured.Unstructured {
	w.T.Helper()
	list, err := w.resource(w.kind(kind)).List(context.Background(), metav1.ListOptions{LabelSelector: selector})
	require.NoError(w.T, err)
	return list.Items
}

// Await returns an object once it exists and meets every condition.
func (w *World) Await(kind, name string, conditions ...func(*unstructured.Unstructured) bool) *unstructured.Unstructured {
	w.T.Helper()
	var obj *unstructured.Unstructured
	Until(w.T, kind+" "+name+" is as expected", func() bool {
		obj = w.Get(kind, name)
		for _, holds := range conditions {
			if obj == nil || !holds(obj) {
				return false
			}
		}
		return obj != nil
	})
	return obj
}

// AwaitGone returns once an object does not exist.
func (w *World) AwaitGone(kind, name string) {
	w.T.Helper()
	Until(w.T, kind+" "+name+" is gone", func() bool { return w.Get(kind, name) == nil })
}

// Patch sends a JSON merge patch.
func (w *World) Patch(kind, name, patch string, subresource ...string) {
	w.T.Helper()
	_, err := w.resource(w.kind(kind)).Patch(context.Background(), w.Expand(name), types.MergePatchType, []byte(w.Expand(patch)),
		metav1.PatchOptions{FieldManager: "test"}, subresource...)
	require.NoError(w.T, err)
}

// Delete asks for an object's deletion.
func (w *World) Delete(kind, name string) {
	w.T.Helper()
	require.NoError(w.T, w.resource(w.kind(kind)).Delete(context.Background(), w.Expand(name), metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}))
}

var wellKnown = map[string]string{
	"ConfigMap": "v1", "Event": "v1", "Namespace": "v1", "Node": "v1", "PersistentVolume": "v1", "PersistentVolumeClaim": "v1", "Pod": "v1", "Secret": "v1", "Service": "v1", "ServiceAccount": "v1",
	"DaemonSet": "apps/v1", "Deployment": "apps/v1", "ReplicaSet": "apps/v1", "StatefulSet": "apps/v1", "Job": "batch/v1",
	"ClusterRole": "rbac.authorization.k8s.io/v1", "CustomResourceDefinition": "apiextensions.k8s.io/v1",
	"APIService": "apiregistration.k8s.io/v1", "ValidatingWebhookConfiguration": "admissionregistration.k8s.io/v1",
}

func (w *World) kind(kind string) schema.GroupVersionKind {
	if i := strings.LastIndex(kind, "/"); i >= 0 {
		return schema.FromAPIVersionAndKind(kind[:i], kind[i+1:])
	}
	if kind == "CRD" {
		kind = manifest.CRDKind.Kind
	}
	if apiVersion, known := wellKnown[kind]; known {
		return schema.FromAPIVersionAndKind(apiVersion, kind)
	}
	return schema.GroupVersionKind{Group: w.Group, Version: "v1", Kind: kind}
}

// resource guesses the plural and the scope, which spares tests a discovery cache that goes stale.
func (w *World) resource(kind schema.GroupVersionKind) dynamic.ResourceInterface {
	plural, _ := meta.UnsafeGuessKindToResource(kind)
	switch kind.Kind {
	case "Namespace", "Node", "PersistentVolume", "StorageClass", "Stage", "APIService", "CustomResourceDefinition", "ValidatingWebhookConfiguration":
	default:
		if !strings.HasPrefix(kind.Kind, "Cluster") {
			return w.client.Resource(plural).Namespace(w.Namespace)
		}
	}
	return w.client.Resource(plural)
}

// Until is poll.Until.
func Until(t testing.TB, what string, holds func() bool) {
	t.Helper()
	poll.Until(t, what, holds)
}

// HasCondition is a condition for Await.
func HasCondition(kind, status string) func(*unstructured.Unstructured) bool {
	return func(obj *unstructured.Unstructured) bool {
		conditions, _, _ := unstructured.NestedSlice(obj.Object, "status", "conditions")
		return slices.ContainsFunc(conditions, func(item any) bool {
			condition, _ := item.(map[string]any)
			return condition["type"] == kind && condition["status"] == status
		})
	}
}
