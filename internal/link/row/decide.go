package row

import (
	"slices"
	"time"

	"github.com/crdlink/crdlink/internal/link/apply"
	"github.com/crdlink/crdlink/internal/link/readiness"
)

// decision is the outcome of a pass: the row's state, and what to do next, in the order of the fields.
type decision struct {
	state State
	// forget holds the API groups of which discovery has to be asked again.
	forget []string
	// apply holds the positions of the objects to apply, a wave at a time.
	apply           [][]int
	recordInventory bool
	// runHooks is the stage of hooks to start, if any.
	runHooks hookStage
	prune    bool
	// deletePods holds those that keep a StatefulSet from its new template.
	deletePods []outdatedPod
	// watch is set if the running watches have to change.
	watch *watchList
	// catchUp asks to wait for the newest pods, and searchElsewhere to look for the selectors' matches in other namespaces.
	catchUp, searchElsewhere bool
	// selectorsAwaited is set while no pod matches the selectors.
	selectorsAwaited bool
	// aloneSince is when the row came to wait for nothing but what is linked.
	aloneSince time.Time
	// wakeAt is the earliest time at which the state changes without any event.
	wakeAt time.Time
}

// decide is a pure function.
func decide(m *memory, seen snapshot) decision {
	d := decision{state: State{Applied: true}}
	for _, name := range m.required {
		item := m.resolved[name].item()
		item.Subject = "kind " + name.String()
		d.add(item)
	}
	kindsServed := d.state.Verdict() == readiness.Ready
	for _, resolved := range m.resolved {
		if resolved.unreadable {
			d.wake(seen.now.Add(time.Second))
		}
	}
	d.addObjects(m)
	if m.recreation.Verdict != "" {
		d.add(m.recreation)
	}
	if !m.readOnly {
		if mayApply(m) {
			d.decideWrites(m, seen.now)
		}
		d.decideHooks(m, seen.now)
		d.decideInventory(m.inventory)
		d.deletePods = outdatedPods(m)
	}
	d.state.Applied = d.state.Applied && kindsServed

	// Each first apply changes what is to be watched, so the watches wait for those.
	firstAttempt := func(wave []int) bool {
		return slices.ContainsFunc(wave, func(i int) bool { return m.objects[i].attempts.Failure == nil })
	}
	aboutToApply := slices.ContainsFunc(d.apply, firstAttempt) || d.recordInventory && m.inventory.failure == nil
	if seen.watched != m.toWatch && !aboutToApply {
		d.watch = m.toWatch
	}
	d.decidePods(m, seen)
	return d
}

func (d *decision) addObjects(m *memory) {
	mayBeCustom := false
	for i := range m.groups {
		g := &m.groups[i]
		d.state.parts = append(d.state.parts, g.part)
		d.state.Applied = d.state.Applied && g.applied
		d.forget = append(d.forget, g.doubted...)
		mayBeCustom = mayBeCustom || g.mayBeCustom
		if len(g.rechecks) > 0 {
			d.wake(g.rechecks[0].at)
		}
	}
	if m.spec.Ready+m.spec.Failed != "" && !mayBeCustom {
		d.add(Item{Subject: "expressions"}.with(readiness.Failed, m.spec.nothingToJudge().Error()))
	}
}

// mayApply holds the whole row back for a kind that the user listed, and for one that can never come.
// A kind that is merely late holds back only its own objects: its operator may be in this very row.
func mayApply(m *memory) bool {
	for _, name := range m.required {
		if m.crdOf(name) < 0 && !m.resolved[name].usable() {
			return false
		}
	}
	for name, resolved := range m.resolved {
		if resolved.problem.Verdict == readiness.Failed && !slices.Contains(m.required, name) {
			return false
		}
	}
	return true
}

// decideWrites picks the objects that are due, in the waves that nothing holds back.
func (d *decision) decideWrites(m *memory, now time.Time) {
	var due [apply.Interceptors + 1][]int
	firstUnapplied := apply.Interceptors + 1
	for g := range m.groups {
		for _, i := range m.groups[g].unapplied {
			o := &m.objects[i]
			wave := m.waveOf(o)
			firstUnapplied = min(firstUnapplied, wave)
			if o.usable && !now.Before(o.attempts.RetryAt) {
				due[wave] = append(due[wave], i)
			}
		}
	}
	for wave := apply.Guards; wave <= apply.Interceptors; wave++ {
		if wave == apply.Roles && !d.awaitInventory(m.inventory, now) || firstUnapplied <= reliesOn(wave) {
			return
		}
		if wave == apply.Roles && !d.awaitPreHooks(m) {
			return
		}
		if len(due[wave]) > 0 {
			d.apply = append(d.apply, due[wave])
		}
	}
}

// reliesOn returns the last wave that must be applied whole before this one starts.
func reliesOn(wave apply.Wave) apply.Wave {
	if wave == apply.Interceptors {
		return apply.Workloads
	}
	return min(wave-1, apply.Definitions)
}

func (d *decision) add(item Item) { d.state.parts = append(d.state.parts, newPart([]Item{item})) }

func (d *decision) wake(when time.Time) {
	if !when.IsZero() && (d.wakeAt.IsZero() || when.Before(d.wakeAt)) {
		d.wakeAt = when
	}
}
