package testenv

import (
	"context"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// WidgetCRD defines the kind whose operator the tests play.
const WidgetCRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widgets.example.test
spec:
  group: example.test
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                size: {type: integer}
                replicas: {type: integer}
                image: {type: string}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
`

// WidgetCRDName is the name of WidgetCRD.
const WidgetCRDName = "widgets.example.test"

// RemoveWidgetCRD deletes the Widgets' CRD, and returns once it is gone. A Widget whose creation is under way can
// land just after the API server has swept the kind, and would hold the CRD a minute or more, so it is swept here.
func (w *World) RemoveWidgetCRD() {
	w.T.Helper()
	w.Delete("CRD", WidgetCRDName)
	began := time.Now()
	Until(w.T, "the Widgets' CRD is gone", func() bool {
		if w.Get("CRD", WidgetCRDName) == nil {
			return true
		}
		// This fails once the kind is no longer served, and otherwise is tried again.
		_ = w.resource(w.kind("Widget")).DeleteCollection(context.Background(), metav1.DeleteOptions{}, metav1.ListOptions{})
		// A busy API server can drop a CRD from its clean-up queue until the CRD next changes.
		touch := fmt.Appendf(nil, `{"metadata": {"annotations": {"example.test/awaited-for": "%d"}}}`, time.Since(began)/(5*time.Second))
		if time.Since(began) > 5*time.Second {
			_, _ = w.resource(w.kind("CRD")).Patch(context.Background(), w.Expand(WidgetCRDName), types.MergePatchType, touch, metav1.PatchOptions{})
		}
		return false
	})
}

// CRD returns a CRD like WidgetCRD for another kind. One whose name starts with "Cluster" is cluster-scoped.
func CRD(kind string) string {
	crd := strings.NewReplacer("Widget", kind, "widget", strings.ToLower(kind)).Replace(WidgetCRD)
	if strings.HasPrefix(kind, "Cluster") {
		return strings.Replace(crd, "Namespaced", "Cluster", 1)
	}
	return crd
}

// Custom returns an object of the world's group.
func Custom(kind, name string, size int) string {
	return fmt.Sprintf("apiVersion: example.test/v1\nkind: %s\nmetadata:\n  name: %s\nspec:\n  size: %d\n", kind, name, size)
}

// Widget returns a Widget.
func Widget(name string, size int) string { return Custom("Widget", name, size) }

// ConfigMap returns an object that is ready as soon as it exists.
func ConfigMap(name string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\n", name)
}

// Pod describes a pod for a test to create.
type Pod struct {
	Name  string
	Owner *unstructured.Unstructured
	// Labels is the inside of a YAML map, such as "app: db".
	Labels string
	// Held keeps the pod Pending until Release is called.
	Held          bool
	Unschedulable bool
	Port          int
}

func (p Pod) String() string {
	container := "{name: main, image: example.invalid/app}"
	if p.Port != 0 {
		container = fmt.Sprintf("{name: main, image: example.invalid/app, ports: [{containerPort: %d}]}", p.Port)
	}
	yaml := fmt.Sprintf("apiVersion: v1\nkind: Pod\nmetadata:\n  name: %s\n  labels: {%s}\n", p.Name, p.Labels)
	if p.Held {
		yaml += "  annotations: {crdlink.dev/manual-status: 'true'}\n"
	}
	if p.Owner != nil {
		yaml += "  ownerReferences: [" + OwnerReference(p.Owner) + "]\n"
	}
	yaml += "spec:\n  containers: [" + container + "]\n"
	if p.Unschedulable {
		yaml += "  nodeSelector: {disk: none-has-this}\n"
	}
	return yaml
}

// OwnerReference returns, as YAML or JSON, a reference to a controlling owner.
func OwnerReference(owner *unstructured.Unstructured) string {
	return fmt.Sprintf(`{"apiVersion": %q, "kind": %q, "name": %q, "uid": %q, "controller": true}`, owner.GetAPIVersion(), owner.GetKind(), owner.GetName(), owner.GetUID())
}

// Release lets a held pod start.
func (w *World) Release(pod string) {
	w.T.Helper()
	w.Patch("Pod", pod, `{"metadata": {"annotations": {"crdlink.dev/manual-status": null}}}`)
}

// Report writes one condition, such as "Ready=True", for an object's current generation, once the object exists.
func (w *World) Report(kind, name, condition, message string) *unstructured.Unstructured {
	w.T.Helper()
	obj := w.Await(kind, name)
	conditionType, status, _ := strings.Cut(condition, "=")
	w.Patch(kind, name, fmt.Sprintf(`{"status": {"observedGeneration": %d, "conditions": [{"type": %q, "status": %q, "reason": "Reported", "message": %q}]}}`,
		obj.GetGeneration(), conditionType, status, message), "status")
	return obj
}

// MakeReady reports a Widget ready, once it exists.
func (w *World) MakeReady(name string) *unstructured.Unstructured {
	w.T.Helper()
	return w.Report("Widget", name, "Ready=True", "all is well")
}

// Generation is a condition for Await.
func Generation(generation int64) func(*unstructured.Unstructured) bool {
	return func(obj *unstructured.Unstructured) bool { return obj.GetGeneration() == generation }
}

// Terminating is a condition for Await.
func Terminating(obj *unstructured.Unstructured) bool { return obj.GetDeletionTimestamp() != nil }

// Hold puts a finalizer on an object, as its operator would.
func (w *World) Hold(kind, name string) {
	w.T.Helper()
	w.Patch(kind, name, `{"metadata": {"finalizers": ["example.test/cleanup"]}}`)
}

// Finalize waits for an object's deletion, runs check, and then removes its finalizers.
func (w *World) Finalize(kind, name string, check func()) {
	w.T.Helper()
	w.Await(kind, name, Terminating)
	check()
	w.Patch(kind, name, `{"metadata": {"finalizers": null}}`)
}
