package usage

import (
	"cmp"
	"math"
	"net/http"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdlink/crdlink/controllers/stages/internal/language"
	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
	"github.com/crdlink/crdlink/controllers/stages/internal/respond"
)

var metricsVersion = schema.GroupVersion{Group: "metrics.k8s.io", Version: "v1beta1"}

// metrics is a NodeMetrics or a PodMetrics.
type metrics struct {
	metav1.TypeMeta `json:",inline"`

	Metadata   metav1.ObjectMeta   `json:"metadata"`
	Timestamp  metav1.Time         `json:"timestamp"`
	Window     metav1.Duration     `json:"window"`
	Usage      corev1.ResourceList `json:"usage,omitempty"`
	Containers []containerMetrics  `json:"containers,omitempty"`
}

type containerMetrics struct {
	Name  string              `json:"name"`
	Usage corev1.ResourceList `json:"usage"`
}

type metricsList struct {
	metav1.TypeMeta `json:",inline"`

	Metadata metav1.ListMeta `json:"metadata"`
	Items    []metrics       `json:"items"`
}

// API serves metrics.k8s.io to an API server, which has authorised each request.
func (m *Meter) API() http.Handler {
	verbs := []string{"get", "list"}
	nodes := metav1.APIResource{Name: "nodes", Kind: "NodeMetrics", Verbs: verbs}
	pods := metav1.APIResource{Name: "pods", Kind: "PodMetrics", Namespaced: true, Verbs: verbs}
	base := "GET /apis/" + metricsVersion.String()
	mux := http.NewServeMux()
	mux.HandleFunc(base, func(w http.ResponseWriter, _ *http.Request) {
		respond.JSON(w, http.StatusOK, metav1.APIResourceList{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"}, GroupVersion: metricsVersion.String(), APIResources: []metav1.APIResource{nodes, pods},
		})
	})
	for _, path := range []string{"/nodes", "/nodes/{name}"} {
		mux.Handle(base+path, serveResource(nodes, m.nodeMetrics))
	}
	for _, path := range []string{"/pods", "/namespaces/{namespace}/pods", "/namespaces/{namespace}/pods/{name}"} {
		mux.Handle(base+path, serveResource(pods, m.podMetrics))
	}
	return mux
}

func serveResource(served metav1.APIResource, list func(wanted func(*objects.Packed) bool) []metrics) http.HandlerFunc {
	groupResource := metricsVersion.WithResource(served.Name).GroupResource()
	return func(w http.ResponseWriter, r *http.Request) {
		wanted, err := selectorOf(r)
		if err != nil {
			respond.Status(w, apierrors.NewBadRequest(err.Error()))
			return
		}
		if watch := r.URL.Query().Get("watch"); watch == "true" || watch == "1" {
			respond.Status(w, apierrors.NewMethodNotSupported(groupResource, "watch"))
			return
		}
		items := append([]metrics{}, list(wanted)...)
		slices.SortFunc(items, func(a, b metrics) int {
			return cmp.Or(cmp.Compare(a.Metadata.Namespace, b.Metadata.Namespace), cmp.Compare(a.Metadata.Name, b.Metadata.Name))
		})
		switch name := r.PathValue("name"); {
		case name == "":
			respond.JSON(w, http.StatusOK, metricsList{TypeMeta: metav1.TypeMeta{APIVersion: metricsVersion.String(), Kind: served.Kind + "List"}, Items: items})
		case len(items) == 0:
			respond.Status(w, apierrors.NewNotFound(groupResource, name))
		default:
			items[0].TypeMeta = metav1.TypeMeta{APIVersion: metricsVersion.String(), Kind: served.Kind}
			respond.JSON(w, http.StatusOK, items[0])
		}
	}
}

func selectorOf(r *http.Request) (func(*objects.Packed) bool, error) {
	byLabel, labelErr := labels.Parse(r.URL.Query().Get("labelSelector"))
	byField, fieldErr := fields.ParseAndTransformSelector(r.URL.Query().Get("fieldSelector"), runtime.DefaultMetaV1FieldSelectorConversion)
	namespace, name := r.PathValue("namespace"), r.PathValue("name")
	return func(object *objects.Packed) bool {
		return cmp.Or(namespace, object.Namespace) == object.Namespace && cmp.Or(name, object.Name) == object.Name &&
			byField.Matches(fields.Set{"metadata.name": object.Name, "metadata.namespace": object.Namespace}) &&
			(byLabel.Empty() || byLabel.Matches(labels.Set(object.Unpack().GetLabels())))
	}, cmp.Or(labelErr, fieldErr)
}

func (m *Meter) nodeMetrics(wanted func(*objects.Packed) bool) (items []metrics) {
	for _, node := range m.playedNodes("") {
		if wanted(node) {
			subject := language.Subject{Node: node.Unpack()}
			item := m.metricsOf(subject.Node)
			item.Usage = m.quantities(subject)
			items = append(items, item)
		}
	}
	return items
}

func (m *Meter) podMetrics(wanted func(*objects.Packed) bool) (items []metrics) {
	for _, node := range m.playedNodes("") {
		unpacked := sync.OnceValue(node.Unpack)
		for _, pod := range m.podsOn(node.Name) {
			if !wanted(pod) || pod.Get("status.phase").Str != string(corev1.PodRunning) {
				continue
			}
			subject := language.Subject{Node: unpacked(), Pod: pod.Unpack()}
			item := m.metricsOf(subject.Pod)
			for _, container := range m.split(subject, language.OfContainer) {
				item.Containers = append(item.Containers, containerMetrics{objects.String(container.Container, "name"), m.quantities(container)})
			}
			items = append(items, item)
		}
	}
	return items
}

func (m *Meter) metricsOf(object *objects.Object) metrics {
	return metrics{
		Metadata:  metav1.ObjectMeta{Name: object.GetName(), Namespace: object.GetNamespace(), Labels: object.GetLabels(), CreationTimestamp: object.GetCreationTimestamp()},
		Timestamp: metav1.NewTime(m.now()), Window: metav1.Duration{Duration: time.Second},
	}
}

func (m *Meter) quantities(subject language.Subject) corev1.ResourceList {
	whole := func(amount float64) int64 { return int64(math.Round(min(amount, 1<<62))) }
	return corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewScaledQuantity(whole(m.Usage(subject, "cpu")*1e9), resource.Nano),
		corev1.ResourceMemory: *resource.NewQuantity(whole(m.Usage(subject, "memory")), resource.BinarySI),
	}
}
