package row

import (
	"time"

	"github.com/crdlink/crdlink/internal/link/hooks"
	"github.com/crdlink/crdlink/internal/link/readiness"
)

// hookStage is how far a row is with its hooks.
type hookStage int

const (
	// noHooksLeft is also the stage of a row that has none.
	noHooksLeft hookStage = iota
	beforePre
	runningPre
	beforePost
	runningPost
)

type hookStatus struct {
	stage hookStage
	// item tells of the hook that is awaited, or that has failed.
	item    Item
	awaited hooks.Status
}

var hooksStarting = Item{Subject: "hooks"}.briefly("starting")

// rememberHooks has an object applied again once a hook has been in its place.
func (m *memory) rememberHooks(news hookStatus) {
	before := m.hooks.stage
	m.hooks = news
	if news.stage == before {
		return
	}
	for i := range m.objects {
		if o := &m.objects[i]; o.sharesHook {
			m.changed.Insert(i)
			if news.stage == noHooksLeft {
				o.applied = nil
			}
		}
	}
}

// awaitPreHooks starts them if that is due, and reports whether the rest may be applied. The namespaces and CRDs have been.
func (d *decision) awaitPreHooks(m *memory) bool {
	if m.hooks.stage == beforePre && m.inventory.recorded {
		d.runHooks = runningPre
	}
	return m.hooks.stage != beforePre && m.hooks.stage != runningPre
}

// decideHooks starts the post hooks once all is applied, and not once it is ready, which may need them.
func (d *decision) decideHooks(m *memory, now time.Time) {
	switch s := m.hooks; {
	case s.stage == noHooksLeft:
		return
	case s.stage == runningPre || s.stage == runningPost:
		d.add(s.item)
	case s.stage == beforePost && m.inventory.recorded && (d.state.Applied || onlyAwaitsCertificate(m, now)):
		d.runHooks = runningPost
		d.add(hooksStarting)
	case d.runHooks == runningPre:
		d.add(hooksStarting)
	default:
		d.add(Item{Subject: "hooks", follows: true}.with(readiness.Waiting, notApplied))
	}
	d.state.Applied = false
}

// onlyAwaitsCertificate reports whether all that is unapplied waits for a webhook to be trusted. In many charts a post-install hook sees to that.
func onlyAwaitsCertificate(m *memory, now time.Time) (some bool) {
	for g := range m.groups {
		for _, i := range m.groups[g].unapplied {
			if !m.objects[i].attempts.DistrustsWebhook(now) {
				return false
			}
			some = true
		}
	}
	return some
}
