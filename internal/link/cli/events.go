package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/printable"
	"github.com/crdlink/crdlink/internal/link/events"
	"github.com/crdlink/crdlink/internal/link/readiness"
	"github.com/crdlink/crdlink/internal/link/row"
)

const warningsPerObject = 3

// warning is a Kubernetes event of type Warning.
type warning struct {
	Reason   string    `json:"reason"`
	Message  string    `json:"message"`
	LastSeen time.Time `json:"lastSeen"`
}

func (w warning) String() string {
	return fmt.Sprintf("warning %s ago: %s: %s", duration.HumanDuration(time.Since(w.LastSeen)), printable.Line(w.Reason), printable.Line(w.Message))
}

// addWarnings gives the finding of each item that is not ready its latest warnings, the newest first.
func addWarnings(ctx context.Context, client *cluster.Client, items []row.Item, findings []finding) error {
	wanted, namespaces := map[types.UID]*finding{}, sets.New[string]()
	for i, item := range items {
		if item.Verdict == readiness.Ready || item.UID == "" {
			continue
		}
		wanted[item.UID] = &findings[i]
		if item.Ref.Namespace == "" {
			item.Ref.Namespace = metav1.NamespaceDefault // where events of cluster-scoped objects go
		}
		namespaces.Insert(item.Ref.Namespace)
	}
	for namespace := range namespaces {
		_, err := client.List(ctx, cluster.Query{Resource: cluster.Events, Namespace: namespace, Fields: "type=Warning"}, func(item cluster.Item) {
			var event corev1.Event
			if item.Into(&event) != nil || wanted[event.InvolvedObject.UID] == nil {
				return
			}
			f := wanted[event.InvolvedObject.UID]
			f.Events = append(f.Events, warning{event.Reason, event.Message, events.LastSeen(&event)})
			slices.SortStableFunc(f.Events, func(a, b warning) int { return b.LastSeen.Compare(a.LastSeen) })
			f.Events = f.Events[:min(len(f.Events), warningsPerObject)]
		})
		if err != nil {
			return fmt.Errorf("reading the events of namespace %s: %w", namespace, err)
		}
	}
	return nil
}
