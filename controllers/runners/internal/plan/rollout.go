package plan

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
	"github.com/crdlink/crdlink/controllers/runners/internal/runnerpod"
)

// Rollout is a pool's next move, and its status before that move.
type Rollout struct {
	// Current is nil while no set has the pool's template.
	Current *v1alpha1.RunnerReplicaSet
	// Drain are to be scaled to zero, and Delete have been and are empty.
	Drain, Delete []*v1alpha1.RunnerReplicaSet
	// DrainStatefulSets says that the pool no longer needs those.
	DrainStatefulSets bool
	Status            v1alpha1.RunnerDeploymentStatus
	Verdict           Verdict
}

// StatefulSets counts those that actions-runner-controller left under a RunnerSet. Each has one runner, of an older template.
type StatefulSets struct {
	Serving, Draining int32
	// Trouble quotes one whose removal has met some.
	Trouble string
}

// Replicas is the number of runners that a pool asks for.
func Replicas(spec *v1alpha1.PoolSpec) int32 { return ptr.Deref(spec.Replicas, 1) }

// Roll leaves older sets as they are until the current one is fully ready, so a broken template costs no capacity.
func Roll(pool Pool, sets []v1alpha1.RunnerReplicaSet, left StatefulSets) Rollout {
	desired := Replicas(&pool.Spec)
	hash := runnerpod.Hash(pool.Spec.Template)
	r := Rollout{Status: v1alpha1.RunnerDeploymentStatus{
		DesiredReplicas: desired, PoolStatus: v1alpha1.PoolStatus{Replicas: left.Serving, DrainingReplicas: left.Draining},
	}}
	old := slices.DeleteFunc(oldestFirst(sets), func(set *v1alpha1.RunnerReplicaSet) bool { return set.DeletionTimestamp != nil })
	for _, set := range old {
		r.Status.Replicas += set.Status.Replicas
		r.Status.ReadyReplicas += set.Status.ReadyReplicas
		r.Status.AvailableReplicas += set.Status.AvailableReplicas
		r.Status.DrainingReplicas += set.Status.DrainingReplicas
	}
	// The label finds a set that an admission webhook has changed, and the template one that another controller has labelled.
	current := func(set *v1alpha1.RunnerReplicaSet) bool {
		return set.Labels[v1alpha1.TemplateHashLabel] == hash || runnerpod.Hash(set.Spec.Template) == hash
	}
	if i := slices.IndexFunc(old, current); i >= 0 {
		r.Current = old[i]
		old = slices.Delete(old, i, i+1)
		r.Status.UpdatedReplicas = r.Current.Status.Replicas
		if Replicas(&r.Current.Spec) == desired {
			r.Verdict = verdictOf(r.Current.Generation, r.Current.Status.Observation)
		}
	}
	if r.Verdict.Reason == "" {
		r.Verdict = Verdict{Reason: ReasonStarting, Message: fmt.Sprintf("scaling to %d runners", desired)}
	}
	r.retire(old, left)
	return r
}

func (r *Rollout) retire(old []*v1alpha1.RunnerReplicaSet, others StatefulSets) {
	statefulSets := others.Serving + others.Draining
	remaining := statefulSets
	var obstacle string
	if others.Trouble != "" {
		obstacle = notRemoved + others.Trouble
	}
	for _, set := range old {
		left := set.Status.Replicas + set.Status.DrainingReplicas
		remaining += left
		if _, stuck, found := strings.Cut(Recorded(set.Status.Observation).Message, notRemoved); found {
			obstacle = notRemoved + stuck
		}
		if Replicas(&set.Spec) > 0 && r.Verdict.Ready {
			r.Drain = append(r.Drain, set)
		} else if Replicas(&set.Spec) == 0 && left == 0 && set.Status.ObservedGeneration == set.Generation {
			r.Delete = append(r.Delete, set)
		}
	}
	r.DrainStatefulSets = r.Verdict.Ready
	if r.Verdict.Ready && (len(old) > 0 || statefulSets > 0) {
		message := fmt.Sprintf("%s; waiting for %d of an older template to finish their jobs and go%s", r.Verdict.Message, remaining, obstacle)
		r.Verdict = Verdict{Reason: ReasonRollingOut, Message: message}
	}
}

// NewSet returns a replica set for the pool's template, at full size and without an owner.
func NewSet(pool Pool) *v1alpha1.RunnerReplicaSet {
	template := *pool.Spec.Template.DeepCopy()
	selector := pool.Selector()
	hash := labels.Set{v1alpha1.TemplateHashLabel: runnerpod.Hash(template)}
	template.Labels = labels.Merge(labels.Merge(template.Labels, hash), pool.NameLabel())
	selector.MatchLabels = labels.Merge(selector.MatchLabels, hash)
	return &v1alpha1.RunnerReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: pool.Object.GetNamespace(), GenerateName: pool.Object.GetName() + "-", Labels: template.Labels},
		Spec:       v1alpha1.PoolSpec{Replicas: new(Replicas(&pool.Spec)), Selector: selector, Template: template},
	}
}
