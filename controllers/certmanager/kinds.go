package certmanager

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/crdlink/crdlink/internal/kube/yaml"
)

const (
	issuerKind, clusterIssuerKind, certificateKind = "Issuer", "ClusterIssuer", "Certificate"
	simulatedLabel                                 = "crdlink.dev/simulated"
)

var (
	groupVersion = schema.GroupVersion{Group: "cert-manager.io", Version: "v1"}
	kinds        = []string{issuerKind, clusterIssuerKind, certificateKind}
)

// definition validates nothing of a spec.
const definition = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: %[2]s.cert-manager.io
  labels: {app: cert-manager, crdlink.dev/simulated: "true"}
spec:
  group: cert-manager.io
  scope: %[3]s
  names: {kind: %[1]s, plural: %[2]s, categories: [cert-manager]}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Status, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
      schema:
        openAPIV3Schema:
          description: A stand-in for cert-manager's %[1]s, by crdlink.
          type: object
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status:
              type: object
              properties:
                observedGeneration: {type: integer}
                conditions:
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
`

func pluralOf(kind string) string { return strings.ToLower(kind) + "s" }

// CRDs names those of the kinds that the stand-in plays.
func CRDs() (names []string) {
	for _, kind := range kinds {
		names = append(names, pluralOf(kind)+"."+groupVersion.Group)
	}
	return names
}

// Register creates the CRDs that are missing. With exclusive, one that it has not created is an error, since a real cert-manager would be using that.
func Register(ctx context.Context, writer client.Writer, reader client.Reader, exclusive bool) error {
	for _, kind := range kinds {
		scope := "Namespaced"
		if kind == clusterIssuerKind {
			scope = "Cluster"
		}
		crd := &unstructured.Unstructured{}
		if err := yaml.Unmarshal(fmt.Appendf(nil, definition, kind, pluralOf(kind), scope), crd); err != nil {
			return err
		}
		err := writer.Create(ctx, crd, fieldOwner)
		if apierrors.IsAlreadyExists(err) {
			err = reader.Get(ctx, client.ObjectKeyFromObject(crd), crd)
		}
		if err != nil {
			return fmt.Errorf("creating CRD %s: %w", crd.GetName(), err)
		}
		if exclusive && crd.GetLabels()[simulatedLabel] == "" {
			return fmt.Errorf("this cluster has the real CRD %s, and the stand-in would fight its cert-manager; use that one, and do without the stand-in", crd.GetName())
		}
	}
	return nil
}

// object is what the three kinds have in common.
type object struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata"`
	Status   status            `json:"status"`
	// malformed is why its spec cannot be read, if it cannot.
	malformed error
}

type status struct {
	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
}

func (o *object) String() string {
	return o.Kind + " " + strings.TrimPrefix(o.Metadata.Namespace+"/"+o.Metadata.Name, "/")
}

func (p *pass) list(ctx context.Context) error {
	for _, kind := range kinds {
		all := &unstructured.UnstructuredList{}
		all.SetGroupVersionKind(groupVersion.WithKind(kind + "List"))
		if err := p.live.List(ctx, all); err != nil {
			return err
		}
		for _, item := range all.Items {
			if item.GetDeletionTimestamp() != nil {
				continue
			}
			if kind == certificateKind {
				var c certificate
				c.object = decode(item, &c.spec)
				p.certificates = append(p.certificates, c)
			} else {
				var i issuer
				i.object = decode(item, &i.spec)
				p.issuers = append(p.issuers, i)
			}
		}
	}
	return nil
}

func decode(item unstructured.Unstructured, spec any) (o object) {
	// Both came from JSON.
	whole, _ := item.MarshalJSON()
	written, _ := json.Marshal(item.Object["spec"])
	o.malformed = errors.Join(json.Unmarshal(whole, &o), json.Unmarshal(written, spec))
	return o
}

// writeStatus leaves an object alone if there is no verdict, as after a failed request.
func (p *pass) writeStatus(ctx context.Context, o *object, verdict outcome) error {
	if verdict.reason == "" {
		return nil
	}
	ready := metav1.Condition{Type: "Ready", Status: metav1.ConditionFalse, Reason: verdict.reason, Message: verdict.message, ObservedGeneration: o.Metadata.Generation}
	if verdict.isReady() {
		ready.Status = metav1.ConditionTrue
	}
	// The real CRDs drop the status's own observedGeneration, so only the condition tells of a change.
	if !meta.SetStatusCondition(&o.Status.Conditions, ready) {
		return nil
	}
	o.Status.ObservedGeneration = o.Metadata.Generation
	patch, err := json.Marshal(map[string]any{"metadata": map[string]types.UID{"uid": o.Metadata.UID}, "status": o.Status})
	if err != nil {
		return err
	}
	target := &metav1.PartialObjectMetadata{TypeMeta: o.TypeMeta, ObjectMeta: o.Metadata}
	if err := p.client.Status().Patch(ctx, target, client.RawPatch(types.MergePatchType, patch)); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("writing the status of %s: %w", o, err)
	}
	return nil
}
