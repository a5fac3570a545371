package rolegroups

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/crdlink/crdlink/controllers/internal/reconciling"
	"github.com/crdlink/crdlink/controllers/rolegroups/internal/blueprint"
	"github.com/crdlink/crdlink/controllers/rolegroups/internal/plan"
)

// +kubebuilder:rbac:groups=apps,resources=controllerrevisions,verbs=get;list;watch;create;patch;delete

// spareRevisions is how many are kept for each role, besides those in use.
const spareRevisions = 10

func hashOf(stored *appsv1.ControllerRevision) string {
	return stored.Labels[appsv1.ControllerRevisionHashLabelKey]
}

// recogniseRevisions gives a spec the hash under which it was stored, whatever it would hash to now.
func (p *pass) recogniseRevisions(wanted *blueprint.Group) {
	for _, role := range wanted.Roles {
		if p.readable[role.Name][role.Newest.Hash] != nil {
			continue
		}
		for _, stored := range p.revisions[role.Name] {
			if revision := p.readable[role.Name][hashOf(stored)]; blueprint.Compare(revision, role.Newest) == blueprint.Same {
				role.Newest = revision
			}
		}
	}
}

// checkNewPods has the API server judge a new template before any running pod is given up for it.
func (p *pass) checkNewPods(ctx context.Context, wanted *blueprint.Group) error {
	for _, role := range wanted.Roles {
		if p.readable[role.Name][role.Newest.Hash] != nil {
			continue
		}
		for _, pod := range role.SamplePods() {
			if err := p.client.Create(ctx, pod, client.DryRunAll, client.DisableReadYourWritesConsistency); reconciling.Malformed(err) {
				return fmt.Errorf("role %s: %w", role.Name, err)
			}
		}
	}
	return nil
}

// storeRevision also moves a revision that has come back to the end of the history.
func (p *pass) storeRevision(ctx context.Context, role *blueprint.Role) error {
	number := int64(1)
	if history := p.revisions[role.Name]; len(history) > 0 {
		last := history[len(history)-1]
		if hashOf(last) == role.Newest.Hash {
			return nil
		}
		number += last.Revision
	}
	return ensure(ctx, p, "ControllerRevision", role.ControllerRevision(number), func(live *appsv1.ControllerRevision) { live.Revision = number })
}

func (p *pass) pruneRevisions(ctx context.Context, wanted *blueprint.Group) {
	for name, history := range p.revisions {
		used, spare := plan.RevisionsInUse(recordsOf(p.group.Status, name), p.pods[name]), 0
		if role := wanted.Role(name); role != nil {
			used[role.Newest.Hash], spare = true, spareRevisions
		}
		for _, stored := range slices.Backward(history) {
			if used[hashOf(stored)] {
				continue
			}
			if spare--; spare < 0 {
				p.note("", p.remove(ctx, "ControllerRevision", stored))
			}
		}
	}
}
