package row

import (
	"slices"
	"time"

	"github.com/crdlink/crdlink/internal/kube/manifest"
)

// groupSize is near the square root of a large row. An event then costs one look at each group, and one at each object of its own.
const groupSize = 32

// group is all that a decision needs of some neighbouring objects. It is summed up again only when one of them is judged again.
type group struct {
	*part
	// unapplied holds the positions of those that are still to be applied.
	unapplied []int
	// applied is set if none is, and none is a remnant of an earlier deletion.
	applied     bool
	mayBeCustom bool
	// doubted holds the API groups of the kinds that may have gone.
	doubted []string
	// unready holds those of the custom resources that exist and are not ready.
	unready  []string
	rechecks []recheck
}

type recheck struct {
	position int
	at       time.Time
}

func groupOf(objects []object, first int) group {
	objects = objects[first:min(first+groupSize, len(objects))]
	g := group{applied: true}
	items := make([]Item, len(objects))
	progress := make(Progress, len(objects))
	for i := range objects {
		o := &objects[i]
		items[i] = o.verdict.Item
		progress[i] = o.progress()
		g.applied = g.applied && (o.request == nil || progress[i].Applied)
		g.mayBeCustom = g.mayBeCustom || !o.usable || !manifest.BuiltIn(o.ref.Group)
		if o.unapplied() {
			g.unapplied = append(g.unapplied, first+i)
		}
		if o.verdict.kindInDoubt && !slices.Contains(g.doubted, o.ref.Group) {
			g.doubted = append(g.doubted, o.ref.Group)
		}
		if o.isUnreadyCustom() && !slices.Contains(g.unready, o.ref.Group) {
			g.unready = append(g.unready, o.ref.Group)
		}
		if !o.verdict.recheck.IsZero() {
			g.rechecks = append(g.rechecks, recheck{first + i, o.verdict.recheck})
		}
	}
	slices.SortFunc(g.rechecks, func(a, b recheck) int { return a.at.Compare(b.at) })
	g.part = newPart(items)
	g.progress = progress
	for _, done := range progress {
		if done.Finished != nil {
			g.finished++
		}
	}
	return g
}

func (o *object) progress() Done {
	if o.applied == nil || o.applied.deleting {
		return Done{}
	}
	done := Done{Applied: true, CRD: o.applied.crd, Trimmed: o.applied.trimmed}
	if o.history.last.expendable {
		done.Finished = new(o.history.last.Result)
	}
	return done
}

// expired returns the positions of the objects whose verdicts have run out.
func (g *group) expired(now time.Time) []int {
	var positions []int
	for _, due := range g.rechecks {
		if now.Before(due.at) {
			break
		}
		positions = append(positions, due.position)
	}
	return positions
}
