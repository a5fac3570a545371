// Package nodecondition publishes one condition of a node.
package nodecondition

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"
)

// conflicts spreads out the writers of one node, which all start when it does.
var conflicts = wait.Backoff{Steps: 8, Duration: 10 * time.Millisecond, Factor: 2, Jitter: 1}

// Publish writes a condition if it has changed, or was last written a heartbeat ago, and reports whether it did.
// It gets and updates the node, which is all that existing roles allow.
func Publish(ctx context.Context, nodes corev1client.NodeInterface, name string, wanted corev1.NodeCondition, heartbeat time.Duration) (written bool, err error) {
	err = retry.RetryOnConflict(conflicts, func() error {
		node, err := nodes.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		written = set(node, wanted, time.Now(), heartbeat)
		if written {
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
		// A heartbeat in the future is from before the clock was set, and is due too.
		age := now.Sub(last.LastHeartbeatTime.Time)
		if last.Reason == wanted.Reason && last.Message == wanted.Message && age >= 0 && age < heartbeat {
			return false
		}
		wanted.LastTransitionTime = last.LastTransitionTime
	}
	node.Status.Conditions[i] = wanted
	return true
}
