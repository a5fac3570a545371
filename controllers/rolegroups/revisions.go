package rolegroups

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/crdlink/crdlink/controllers/internal/reconciling"
	"github.com/crdlink/crdlink/controllers/rolegroups/internal/desired"
	"github.com/crdlink/crdlink/controllers/rolegroups/internal/plan"
)

// +kubebuilder:rbac:groups=apps,resources=controllerrevisions,verbs=get;list;watch;create;patch;delete

// spareRevisions is how many are kept for each role, besides those in use.
const spareRevisions = 10

func hashOf(stored *appsv1.ControllerRevision) string {
	return stored.Labels[appsv1.ControllerRevisionHashLabelKey]
}

func (p *pass) readRevisions() error {
	p.readable = map[string]map[string]*desired.Revision{}
	for _, role := range slices.Sorted(maps.Keys(p.revisions)) {
		p.readable[role] = map[string]*desired.Revision{}
		for _, stored := range p.revisions[role] {
			revision, err := desired.ReadRevision(stored)
			if err != nil {
				return err
			}
			p.readable[role][revision.Hash] = revision
		}
	}
	return nil
}

// recogniseRevisions gives a spec the hash under which it was stored, whatever it would hash to now.
func (p *pass) recogniseRevisions(wanted *desired.Group) {
	for _, role := range wanted.Roles {
		if p.readable[role.Name][role.Newest.Hash] != nil {
			continue
		}
		for _, stored := range p.revisions[role.Name] {
			if revision := p.readable[role.Name][hashOf(stored)]; desired.Compare(revision, role.Newest) == desired.Same {
				role.Newest = revision
			}
		}
	}
}

// checkNewPods has the API server judge a new template before any running pod is given up for it.
func (p *pass) checkNewPods(ctx context.Context, wanted *desired.Group) error {
	for _, role := range wanted.Roles {
		if p.readable[role.Name][role.Newest.Hash] != nil {
			continue
		}
		for _, pod := range role.SamplePods() {
			switch err := p.client.Create(ctx, pod, client.DryRunAll, client.DisableReadYourWritesConsistency); {
			case reconciling.Malformed(err):
				return fmt.Errorf("role %s: its pods would be invalid: %s", role.Name, faultsIn(err))
			case err == nil, apierrors.IsAlreadyExists(err):
			case apierrors.IsForbidden(err): // a full quota refuses a further pod, yet allows an update
			default:
				p.note(role.Name, fmt.Errorf("trying its new template: %w", err))
			}
		}
	}
	return nil
}

// faultsIn sorts the causes, since the API server's order varies and each new message would be a write.
func faultsIn(malformed error) string {
	status, _ := errors.AsType[*apierrors.StatusError](malformed)
	var faults []string
	for _, cause := range status.ErrStatus.Details.Causes {
		faults = append(faults, cause.Field+": "+cause.Message)
	}
	slices.Sort(faults)
	return strings.Join(faults, "; ")
}

// storeRevision also moves a revision that has come back to the end of the history.
func (p *pass) storeRevision(ctx context.Context, role *desired.Role) error {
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

func (p *pass) pruneRevisions(ctx context.Context, wanted *desired.Group) {
	for name, history := range p.revisions {
		used := plan.RevisionsInUse(recordsOf(p.group.Status, name), p.pods[name])
		spare := 0
		if role := wanted.Role(name); role != nil {
			used[role.Newest.Hash] = true
			spare = spareRevisions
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
