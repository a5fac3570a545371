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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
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
	p.surroundings.Latest = map[string]*desired.Revision{}
	p.readable = map[string]map[string]*desired.Revision{}
	for _, role := range slices.Sorted(maps.Keys(p.revisions)) {
		p.readable[role] = map[string]*desired.Revision{}
		for _, stored := range p.revisions[role] {
			revision, err := desired.ReadRevision(stored)
			if err != nil {
				return err
			}
			p.readable[role][revision.Hash] = revision
			p.surroundings.Latest[role] = revision
		}
	}
	return nil
}

// recogniseRevisions gives a spec the hash under which it was stored, whatever it would hash to now.
func (p *pass) recogniseRevisions(ctx context.Context, wanted *desired.Group) {
	for _, role := range wanted.Roles {
		p.keepEarlierRevision(ctx, role)
		if p.readable[role.Name][role.Newest.Hash] != nil {
			continue
		}
		for _, stored := range p.revisions[role.Name] {
			if revision := p.readable[role.Name][hashOf(stored)]; desired.Equivalent(revision, role.Newest) {
				role.Newest = revision
			}
		}
	}
}

// standsForAnnotation holds a stored revision's own hash, or else the role's Request that it is kept for. The first release,
// which wrote none, ignored topology, profiles, discovery and ports.
const standsForAnnotation = "crdlink.dev/stands-for.v1"

// keepEarlierRevision spares the pods of the first release a restart for what it ignored, until the role next changes.
func (p *pass) keepEarlierRevision(ctx context.Context, role *desired.Role) {
	history := p.revisions[role.Name]
	if len(history) == 0 {
		return
	}
	stored := history[len(history)-1]
	latest := p.surroundings.Latest[role.Name]
	standsFor, marked := stored.Annotations[standsForAnnotation]
	if !marked {
		standsFor = latest.Hash
		if desired.Equivalent(latest, role.Plain) {
			standsFor = role.Request()
		}
		changed := stored.DeepCopy()
		metav1.SetMetaDataAnnotation(&changed.ObjectMeta, standsForAnnotation, standsFor)
		p.note(role.Name, p.client.Patch(ctx, changed, reconciling.PatchFrom(stored)))
	}
	if !desired.Equivalent(latest, role.Newest) && standsFor == role.Request() {
		role.Newest = latest
		p.warnings = append(p.warnings, fmt.Sprintf("role %s: its pods are from a release that ignored topology, profiles, discovery and ports, "+
			"and get those with the next change to its template", role.Name))
	}
}

// checkNewPods has the API server judge a new template before any running pod is given up for it.
func (p *pass) checkNewPods(ctx context.Context, wanted *desired.Group) error {
	for _, role := range wanted.Roles {
		var invalid error
		if p.readable[role.Name][role.Newest.Hash] == nil && role.MissingProfile == nil {
			invalid = p.tryPods(ctx, role)
		}
		latest := p.surroundings.Latest[role.Name]
		onlyProfilesChanged := latest != nil && latest.Origin != "" && latest.Origin == role.Newest.Origin
		if invalid != nil && !onlyProfilesChanged {
			return fmt.Errorf("role %s: %w", role.Name, invalid)
		}
		if invalid != nil {
			role.MissingProfile = invalid
			role.Newest = latest
		}
		if role.MissingProfile != nil {
			p.note(role.Name, obstacle{error: role.MissingProfile, reason: rbg.ReasonProfileNotFound})
		}
	}
	return nil
}

// tryPods returns an error only for pods that are invalid.
func (p *pass) tryPods(ctx context.Context, role *desired.Role) error {
	for _, pod := range role.SamplePods() {
		switch err := p.client.Create(ctx, pod, client.DryRunAll, client.DisableReadYourWritesConsistency); {
		case reconciling.Malformed(err):
			if names := slices.Sorted(maps.Keys(role.Newest.Profiles)); len(names) > 0 {
				return fmt.Errorf("with ClusterEngineRuntimeProfile %s, its pods would be invalid: %s", strings.Join(names, " and "), faultsIn(err))
			}
			return fmt.Errorf("its pods would be invalid: %s", faultsIn(err))
		case err == nil, apierrors.IsAlreadyExists(err):
		case apierrors.IsForbidden(err): // a full quota refuses a further pod, yet allows an update
		default:
			p.note(role.Name, fmt.Errorf("trying its new template: %w", err))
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
	wanted := role.ControllerRevision(number)
	wanted.Annotations = map[string]string{standsForAnnotation: role.Newest.Hash}
	return ensure(ctx, p, "ControllerRevision", wanted, func(live *appsv1.ControllerRevision) {
		live.Revision = number
		live.Annotations = labels.Merge(live.Annotations, wanted.Annotations)
	})
}

func (p *pass) pruneRevisions(ctx context.Context, wanted *desired.Group) {
	for name, history := range p.revisions {
		used := plan.RevisionsInUse(storedStatus(p.group.Status, name).Instances, p.pods[name])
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
