package rolegroups

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/controllers/internal/reconciling"
	"github.com/crdlink/crdlink/controllers/rolegroups/internal/coordinate"
)

// +kubebuilder:rbac:groups=workloads.x-k8s.io,resources=coordinatedpolicies,verbs=get;list;watch
// +kubebuilder:rbac:groups=workloads.x-k8s.io,resources=coordinatedpolicies/status,verbs=update

// foundPolicy is the one that has a group's name. It is zero if there is none.
type foundPolicy struct {
	source   *rbg.CoordinatedPolicy
	hasGroup bool
	rules    coordinate.Policy
}

// readPolicy takes a group that is empty if there is none.
func (r *reconciler) readPolicy(ctx context.Context, key client.ObjectKey, group *rbg.RoleBasedGroup) (foundPolicy, error) {
	source := &rbg.CoordinatedPolicy{}
	if exists, err := r.getOptional(ctx, r.policies, key, source); !exists || source.DeletionTimestamp != nil {
		return foundPolicy{}, err
	}
	replicas := map[string]int32{}
	for _, role := range group.Spec.Roles {
		replicas[role.Name] = ptr.Deref(role.Replicas, 1)
	}
	return foundPolicy{source, group.UID != "" && group.DeletionTimestamp == nil, coordinate.Read(source.Spec, replicas)}, nil
}

func (r *reconciler) reportPolicy(ctx context.Context, policy foundPolicy) error {
	if policy.source == nil {
		return nil
	}
	name := policy.source.Name
	reason := rbg.ReasonApplied
	message := withWarnings("it governs the group "+name, policy.rules.Warnings)
	if !policy.hasGroup {
		reason = rbg.ReasonGroupNotFound
		message = fmt.Sprintf("there is no RoleBasedGroup %s in this namespace; a policy governs the group of its own name, so give it that name", name)
	} else if policy.rules.Invalid != nil {
		reason = rbg.ReasonInvalidSpec
		message = policy.rules.Invalid.Error()
	}
	return r.reportReady(ctx, policy.source, &policy.source.Status, reason == rbg.ReasonApplied, reason, message)
}

// reportReady writes the status of a kind that has only that condition. status points into object.
func (r *reconciler) reportReady(ctx context.Context, object client.Object, status *rbg.Observation, ready bool, reason, message string) error {
	before := status.DeepCopy()
	status.ObservedGeneration = object.GetGeneration()
	setReady(&status.Conditions, object.GetGeneration(), ready, reason, message)
	if equality.Semantic.DeepEqual(before, status) {
		return nil
	}
	// The cache may not have this kind yet.
	if err := r.live.Status().Update(ctx, object); err != nil {
		return client.IgnoreNotFound(err)
	}
	if reason == rbg.ReasonInvalidSpec {
		reconciling.Warn(ctx, r.events, object, reason, message)
	}
	return nil
}
