package display

import (
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/link/pods"
	"github.com/crdlink/crdlink/internal/tilt/api"
)

// ShowToLiveUpdate tells Tilt which containers live_update may write to. It looks at the
// discovery that is named after the images' row, and only at pods that this matches by label.
func (d *Pods) ShowToLiveUpdate(ctx context.Context, client *cluster.Client, builder string, linked []pods.Pod) error {
	// The pods' logs are on the row already. Finished pods count: from them Tilt learns that only a new build will do.
	spec := api.DiscoverySpec{LogStreams: &api.LogStreamTemplate{OnlyContainers: []string{"-none-"}}}
	for _, pod := range linked {
		if pod.Terminating {
			continue
		}
		// Tilt cannot match a pod that has no labels, and passes over one that still has the hash of a k8s_yaml deploy.
		if _, hashed := pod.Labels[api.TemplateHashLabel]; hashed || len(pod.Labels) == 0 {
			labels := map[string]*string{api.TemplateHashLabel: nil, "crdlink.dev/live-update": new(api.RowID(d.row))}
			patch := map[string]any{"metadata": map[string]any{"uid": pod.UID, "labels": labels}}
			if err := client.Merge(ctx, cluster.Pods, pod.Namespace, pod.Name, patch); err != nil && !apierrors.IsNotFound(err) {
				return fmt.Errorf("labelling %s for live update: %w", pod.Ref(), err)
			}
			continue // until the watch brings its new labels
		}
		selector := metav1.LabelSelector{MatchLabels: pod.Labels}
		if !slices.ContainsFunc(spec.ExtraSelectors, func(other metav1.LabelSelector) bool { return maps.Equal(other.MatchLabels, selector.MatchLabels) }) {
			spec.ExtraSelectors = append(spec.ExtraSelectors, selector)
		}
		if namespace := (api.WatchRef{Namespace: pod.Namespace}); !slices.Contains(spec.Watches, namespace) {
			spec.Watches = append(spec.Watches, namespace)
		}
	}
	return d.discover(ctx, api.MetaFor(builder, d.row, builder), spec)
}
