// Package nodecondition publishes one condition of a node.
package nodecondition

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"
)

// Publish writes a condition if it has changed, or was last written a heartbeat ago, and reports whether it did.
// It gets and updates the node, which is all that existing roles allow.
func Publish(ctx context.Context, nodes corev1client.NodeInterface, name string, wanted corev1.NodeCondition, heartbeat time.Duration) (written bool, err error) {
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		node, err := nodes.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if written = set(node, wanted, time.Now(), heartbeat); written {
			_, err = nodes.UpdateStatus(ctx, node, metav1.UpdateOptions{})
		}
		return err
	})
	if err != nil {
		return false, fmt.Errorf("writing the condition %s of node %s: %w", wanted.Type, name, err)
	}
	return written, nil
}

func set(node *corev1.Node, wanted corev1.NodeCondition, now time.Time, heartbeat time.Duration) (changed bool) {
	wanted.LastHeartbeatTime, wanted.LastTransitionTime = metav1.NewTime(now), metav1.NewTime(now)
	i := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == wanted.Type })
	if i < 0 {
		node.Status.Conditions = append(node.Status.Conditions, wanted)
		return true
	}
	if last := node.Status.Conditions[i]; last.Status == wanted.Status {
		if last.Reason == wanted.Reason && last.Message == wanted.Message && now.Sub(last.LastHeartbeatTime.Time) < heartbeat {
			return false
		}
		wanted.LastTransitionTime = last.LastTransitionTime
	}
	node.Status.Conditions[i] = wanted
	return true
}
