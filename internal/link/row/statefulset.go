package row

import (
	"context"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/link/apply"
	"github.com/crdlink/crdlink/internal/link/pods"
)

// rollout is the revision that a StatefulSet's pods are to reach. It is the zero value if they are not replaced unasked.
type rollout struct {
	revision string
	// firstOrdinal is the lowest that is not below the partition.
	firstOrdinal int32
}

func rolloutOf(item cluster.Item) rollout {
	var set appsv1.StatefulSet
	if item.Into(&set) != nil || set.Status.ObservedGeneration != set.Generation || set.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
		return rollout{}
	}
	r := rollout{revision: set.Status.UpdateRevision}
	if set.Spec.Ordinals != nil {
		r.firstOrdinal = set.Spec.Ordinals.Start
	}
	if update := set.Spec.UpdateStrategy.RollingUpdate; update != nil && update.Partition != nil {
		r.firstOrdinal += *update.Partition
	}
	return r
}

// outdatedPod fails with an earlier template of a StatefulSet. Kubernetes waits for it to be ready before it replaces it, and so for ever.
type outdatedPod struct {
	pods.Pod
	// wanted is the revision that it is to have.
	wanted string
}

// key is the same for a pod that comes back at the old revision, which is not deleted again.
func (p outdatedPod) key() string { return p.Ref().String() + " " + p.wanted }

func outdatedPods(m *memory) (outdated []outdatedPod) {
	for _, pod := range m.pods.stuck {
		if len(pod.Family) < 2 {
			continue
		}
		position, ours := m.toWatch.roots[pod.Family[1]]
		if !ours || m.objects[position].applied == nil {
			continue
		}
		o := &m.objects[position]
		set := o.history.last
		candidate := outdatedPod{pod, set.rollout.revision}
		ordinal, err := strconv.ParseInt(strings.TrimPrefix(pod.Name, o.ref.Name+"-"), 10, 32)
		replaceable := err == nil && set.rollout.revision != "" && set.generation >= o.applied.generation && int32(ordinal) >= set.rollout.firstOrdinal
		if replaceable && pod.Labels[appsv1.StatefulSetRevisionLabel] != candidate.wanted && !m.pods.deleted.Has(candidate.key()) {
			outdated = append(outdated, candidate)
		}
	}
	return outdated
}

func (r *Row) deleteOutdated(ctx context.Context, pod outdatedPod) {
	err := r.client.Delete(ctx, cluster.Pods, pod.Namespace, pod.Name, metav1.NewUIDPreconditions(string(pod.UID)))
	switch {
	case err == nil:
		r.Log("Deleting " + pod.Ref().String() + ": it fails with an outdated template, and its StatefulSet would never replace it")
	case apierrors.IsNotFound(err), apierrors.IsConflict(err):
		return
	case apply.Classify(err).Retryable:
		time.AfterFunc(time.Second, r.changed.Notify)
		return
	default:
		r.Log("warning: delete " + pod.Ref().String() + " yourself, since it fails with an outdated template: " + err.Error())
	}
	r.memory.pods.deleted.Insert(pod.key())
}
