package rolegroups

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/crdlink/crdlink/controllers/rolegroups/internal/desired"
	"github.com/crdlink/crdlink/controllers/rolegroups/internal/plan"
)

// +kubebuilder:rbac:groups="",resources=pods,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=pods/status,verbs=patch

const (
	parallelSteps = 16
	// maxRefusals ends a pass's creations for a role, so that a full quota is not asked about each of its pods.
	maxRefusals = 16
)

func (p *pass) takeSteps(ctx context.Context, wanted *desired.Group) {
	for name, pods := range p.pods {
		if wanted.Role(name) == nil {
			p.note("", p.takeAll(ctx, plan.RemoveRole(pods, p.readable[name])))
		}
	}
	for _, role := range wanted.StartOrder {
		p.note(role.Name, p.takeAll(ctx, p.outcomes[role.Name].Steps))
	}
}

// takeAll returns the first error in the order of the steps, so that the status which quotes it stays the same.
func (p *pass) takeAll(ctx context.Context, steps []plan.Step) error {
	creates := func(step plan.Step) bool { return step.Before == nil }
	if slices.ContainsFunc(steps, creates) {
		if err := p.confirmAlive(ctx); err != nil {
			return err
		}
	}
	results := make([]error, len(steps))
	var refusals atomic.Int32
	var workers errgroup.Group
	workers.SetLimit(parallelSteps)
	for i, step := range steps {
		if creates(step) && refusals.Load() >= maxRefusals {
			continue
		}
		workers.Go(func() error {
			results[i] = p.take(ctx, step)
			if results[i] != nil && creates(step) {
				refusals.Add(1)
			}
			return nil
		})
	}
	_ = workers.Wait() // the errors are in results
	// A pod that has changed or gone brings a pass of its own.
	if i := slices.IndexFunc(results, func(err error) bool { return err != nil && !apierrors.IsConflict(err) }); i >= 0 {
		return results[i]
	}
	return nil
}

func (p *pass) take(ctx context.Context, step plan.Step) error {
	switch {
	case step.Before == nil:
		return p.create(ctx, "Pod", step.After)
	case step.After == nil:
		return p.remove(ctx, "Pod", step.Before)
	}
	// What is blanked here is in the patch, where it is a precondition.
	before := *step.Before
	before.UID = ""
	var err error
	if !equality.Semantic.DeepEqual(before.Status.Conditions, step.After.Status.Conditions) {
		err = p.client.Status().Patch(ctx, step.After, client.StrategicMergeFrom(&before))
	} else {
		if !equality.Semantic.DeepEqual(before.Spec.Containers, step.After.Spec.Containers) {
			before.ResourceVersion = "" // the patch records which containers were running
		}
		err = p.client.Patch(ctx, step.After, client.StrategicMergeFrom(&before))
	}
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("updating Pod %s: %w", before.Name, err)
	}
	return nil
}
