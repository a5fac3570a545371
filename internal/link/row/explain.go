package row

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/readiness"
)

// explainAfter is how long a custom resource has to be unready before the custom resources that it may own are watched.
const explainAfter = time.Second

func (o *object) isUnreadyCustom() bool {
	return o.verdict.UID != "" && o.verdict.Verdict != readiness.Ready && !manifest.BuiltIn(o.ref.Group)
}

// explained adds to an object's item what holds it back, and the way round a wait that may never end.
func (m *memory) explained(o *object) Item {
	item := o.verdict.Item
	if item.Verdict == readiness.Ready {
		return item
	}
	if cause := m.pods.causes[item.UID]; cause != "" && o.isUnreadyCustom() {
		item.Message += "; it owns " + cause
	}
	override := m.spec.names().Override
	switch doubt := o.verdict.doubt; {
	case doubt == readiness.Paused:
		item.Message += "; if that is meant, use " + override(o.ref, "wait", "False")
	case doubt == readiness.Behind:
		item.Message += "; if its operator never catches up, use " + override(o.ref, "check_generation", "False")
	case doubt != readiness.Untouched || m.pods.owners.Has(item.UID):
	case m.simulated && (m.runsOnHost == nil || !m.runsOnHost(o.ref.Group)):
		item.Message += "; pods are simulated here, so its operator has to run under k8s_operator or be played by Stages; to go on without it, use " + override(o.ref, "wait", "False")
	default:
		item.Message += " (is its operator running?)"
	}
	return item
}

// cause is something that an object owns, and that is not ready.
type cause struct {
	depth   int
	created time.Time
	text    string
}

// causes finds the deepest for each of a row's objects. Of two at one depth the newer counts, as the other may be an earlier attempt.
type causes map[types.UID]cause

func (c causes) add(roots map[types.UID]int, family []types.UID, ref manifest.Ref, created time.Time, result readiness.Result) {
	if result.Verdict == readiness.Ready || result.Verdict == readiness.Unknown {
		return
	}
	for depth, uid := range family {
		known := c[uid]
		if _, isRoot := roots[uid]; isRoot && (depth > known.depth || depth > 0 && depth == known.depth && created.After(known.created)) {
			c[uid] = cause{depth, created, ref.String() + ": " + result.Message}
		}
	}
}

// explainedGroups returns the API groups in whose projects to look for causes now.
func (m *memory) explainedGroups(now time.Time) []string {
	if m.unreadySince.IsZero() || !m.thorough && now.Before(m.unreadySince.Add(explainAfter)) {
		return nil
	}
	groups := m.unreadyGroups()
	for name := range m.resolved {
		if slices.Contains(m.required, name) || !slices.Contains(m.kinds, name) {
			groups = append(groups, name.Group)
		}
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}

// relatedKinds returns the custom kinds that an unready object may own.
func (r *Row) relatedKinds(ctx context.Context, groups []string) (related []kinds.Kind) {
	for _, group := range groups {
		for _, kind := range r.catalog.Related(ctx, group) {
			if !slices.ContainsFunc(related, func(other kinds.Kind) bool { return other.CRD == kind.CRD }) {
				related = append(related, kind)
			}
		}
	}
	return related
}
