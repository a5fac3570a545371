package plan

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
	"github.com/crdlink/crdlink/controllers/runners/internal/runnerpod"
)

// Rollout is a deployment's next move, and its status before that move.
type Rollout struct {
	// Current is nil while no set has the deployment's template.
	Current *v1alpha1.RunnerReplicaSet
	// Drain are to be scaled to zero, and Delete have been and are empty.
	Drain, Delete []*v1alpha1.RunnerReplicaSet
	Status        v1alpha1.RunnerDeploymentStatus
	Verdict       Verdict
}

// Replicas is the number of runners that a pool asks for.
func Replicas(spec *v1alpha1.PoolSpec) int32 { return ptr.Deref(spec.Replicas, 1) }

// Roll leaves older sets as they are until the current one is fully ready, so a broken template costs no capacity.
func Roll(deployment *v1alpha1.RunnerDeployment, sets []v1alpha1.RunnerReplicaSet) Rollout {
	desired := Replicas(&deployment.Spec)
	hash := runnerpod.Hash(deployment.Spec.Template)
	r := Rollout{Status: v1alpha1.RunnerDeploymentStatus{DesiredReplicas: desired}}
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
	r.retire(old)
	return r
}

func (r *Rollout) retire(old []*v1alpha1.RunnerReplicaSet) {
	var remaining int32
	for _, set := range old {
		left := set.Status.Replicas + set.Status.DrainingReplicas
		remaining += left
		if Replicas(&set.Spec) > 0 && r.Verdict.Ready {
			r.Drain = append(r.Drain, set)
		} else if Replicas(&set.Spec) == 0 && left == 0 && set.Status.ObservedGeneration == set.Generation {
			r.Delete = append(r.Delete, set)
		}
	}
	if r.Verdict.Ready && len(old) > 0 {
		r.Verdict = Verdict{Reason: ReasonRollingOut, Message: fmt.Sprintf("%s; waiting for %d of an older template to finish their jobs and go", r.Verdict.Message, remaining)}
	}
}

// Selector is the deployment's own, or else its name.
func Selector(deployment *v1alpha1.RunnerDeployment) *metav1.LabelSelector {
	if own := deployment.Spec.Selector; own != nil && len(own.MatchLabels)+len(own.MatchExpressions) > 0 {
		return own.DeepCopy()
	}
	return &metav1.LabelSelector{MatchLabels: labels.Set{v1alpha1.DeploymentNameLabel: deployment.Name}}
}

// NewSet returns a set for the deployment's template, at full size and without an owner.
func NewSet(deployment *v1alpha1.RunnerDeployment) *v1alpha1.RunnerReplicaSet {
	template := *deployment.Spec.Template.DeepCopy()
	selector := Selector(deployment)
	hash := labels.Set{v1alpha1.TemplateHashLabel: runnerpod.Hash(template)}
	template.Labels = labels.Merge(labels.Merge(template.Labels, hash), labels.Set{v1alpha1.DeploymentNameLabel: deployment.Name})
	selector.MatchLabels = labels.Merge(selector.MatchLabels, hash)
	return &v1alpha1.RunnerReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: deployment.Namespace, GenerateName: deployment.Name + "-", Labels: template.Labels},
		Spec:       v1alpha1.PoolSpec{Replicas: new(Replicas(&deployment.Spec)), Selector: selector, Template: template},
	}
}
