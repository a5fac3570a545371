package row

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/apply"
	"github.com/crdlink/crdlink/internal/link/inventory"
	"github.com/crdlink/crdlink/internal/link/pods"
	"github.com/crdlink/crdlink/internal/link/readiness"
)

// memory is what a row keeps from one pass to the next: what it has observed, and how its writes went.
type memory struct {
	*desired
	objects []object
	// groups sums up the objects, groupSize at a time.
	groups []group
	// changed holds the positions of the objects that have to be judged again.
	changed  sets.Set[int]
	resolved map[kinds.Name]resolution
	toWatch  *watchList

	inventory inventoryStatus
	hooks     hookStatus
	pods      podMemory
	// recreation is set if the custom resources could not be deleted.
	recreation Item
	// unreadySince is zero unless a custom resource is not ready.
	unreadySince time.Time
	// green is set if the last state was.
	green bool
}

// object is all that a row knows of one of its objects.
type object struct {
	*declaration
	// ref is the object's name in the cluster, as far as its kind is known.
	ref  manifest.Ref
	kind kinds.Kind
	// settings is nil until the kind is known.
	*settings
	// usable is set while the kind is served, so that the object can be applied and watched.
	usable bool

	applied *application
	// guarded is set once its guard has been applied.
	guarded  bool
	attempts apply.Attempts
	// followsCRDChange is set while the next apply may still meet the old schema.
	followsCRDChange bool

	seen    objectLookup
	history history
	// placed is what the list of watches last took from the object.
	placed placement

	// verdict stands until something of the object changes, or until its recheck.
	verdict objectVerdict
}

// application is the result of a successful apply.
type application struct {
	observation
	crd types.UID
	// key is the watch that would have judged the observation in the same way.
	key watchKey
	// trimmed is set if the cluster has not stored all that the YAML has. repeatAt, unless zero, is when to try once more.
	trimmed  bool
	repeatAt time.Time
}

// placement is the part of an object that decides what is watched.
type placement struct {
	key      watchKey
	usable   bool
	uid      types.UID
	replicas demand
	revision pods.Revision
}

func newMemory(wanted *desired, declared inventory.Inventory, resume Progress) *memory {
	m := &memory{desired: wanted, objects: make([]object, len(wanted.objects)), changed: sets.New[int]()}
	m.groups = make([]group, (len(m.objects)+groupSize-1)/groupSize)
	m.inventory = inventoryStatus{home: declared.Home, empty: len(declared.Objects) == 0}
	m.pods.deleted = sets.New[string]()
	for i, declaration := range wanted.objects {
		o := &m.objects[i]
		*o = object{declaration: declaration, ref: declaration.written}
		if i >= len(resume) || !resume[i].Applied || o.request == nil {
			continue
		}
		o.applied = &application{crd: resume[i].CRD, trimmed: resume[i].Trimmed}
		if finished := resume[i].Finished; finished != nil {
			o.history.last = observation{Result: *finished, expendable: true}
		}
	}
	return m
}

// remember takes in a snapshot, and judges the objects that it bears on. It makes no request.
func (m *memory) remember(seen snapshot) {
	before := m.resolved
	m.resolved = resolveKinds(m, seen)
	for name, now := range m.resolved {
		if old, known := before[name]; !known || !old.equal(now) {
			m.changed.Insert(m.positions[name]...)
		}
	}
	for i, lookup := range seen.objects {
		m.objects[i].seen = lookup
		if applied := m.objects[i].applied; applied != nil && lookup.rewound {
			applied.observation = observation{}
		}
		m.changed.Insert(i)
	}
	if seen.hooks != nil {
		m.rememberHooks(*seen.hooks)
	}
	for i := range m.groups {
		m.changed.Insert(m.groups[i].expired(seen.now)...)
	}

	m.judgeChanged(seen.now)
	// What the objects own is known only through them, and then explains those that are not ready.
	m.changed.Insert(m.pods.remember(m, seen)...)
	m.judgeChanged(seen.now)
	if len(m.unreadyGroups()) == 0 {
		m.unreadySince = time.Time{}
	} else if m.unreadySince.IsZero() {
		m.unreadySince = seen.now
	}
	if seen.pruned != nil {
		m.inventory.afterPruning(*seen.pruned)
	}
}

func (m *memory) judgeChanged(now time.Time) {
	moved := m.toWatch == nil
	regroup := sets.New[int]()
	for i := range m.changed {
		o := &m.objects[i]
		*o = judgeObject(m.desired, *o, m.resolved[o.name], now)
		o.verdict.Item = m.explained(o)
		if o.sharesHook && m.hooks.stage == runningPost {
			o.verdict = objectVerdict{Item: o.verdict.with(readiness.Waiting, "a hook has its name, so it is applied again after the hooks")}
		}
		if placed := o.placement(); placed != o.placed {
			o.placed = placed
			moved = true
		}
		regroup.Insert(i / groupSize)
	}
	m.changed = sets.New[int]()
	for i := range regroup {
		m.groups[i] = groupOf(m.objects, i*groupSize)
	}
	if moved {
		m.toWatch = watchListOf(m)
	}
}

// unreadyGroups returns the API groups of the custom resources that exist and are not ready.
func (m *memory) unreadyGroups() []string {
	var groups []string
	for i := range m.groups {
		groups = append(groups, m.groups[i].unready...)
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}

func (o *object) watchKey() watchKey {
	kind := o.kind
	if kind.CRD != "" {
		kind.Status = nil // read anew with each status write of the CRD, but fixed by its generation
	}
	return watchKey{kind, o.ref.Namespace}
}

func (o *object) placement() placement {
	return placement{o.watchKey(), o.usable, o.history.last.uid, o.history.last.replicas, o.history.last.revision}
}

func (o *object) unapplied() bool { return o.request != nil && o.applied == nil }

// guardIsDue reports whether the next request for the object is its guard.
func (o *object) guardIsDue() bool { return o.guard != nil && !o.guarded }

func (m *memory) waveOf(o *object) apply.Wave {
	if o.guardIsDue() {
		return m.guardWave
	}
	return o.wave
}

func (o *object) afterApply(live observation, trimmed bool, now time.Time) {
	o.applied = &application{observation: live, crd: o.kind.CRD, key: o.watchKey(), trimmed: trimmed}
	if trimmed && o.followsCRDChange {
		o.applied.repeatAt = now.Add(schemaLag)
	}
	o.followsCRDChange = false
	o.attempts = apply.Attempts{}
	o.history.observe(live, now)
}

// schemaLag is well over the moment by which the API server's use of a schema lags behind its CRD.
const schemaLag = time.Second

// afterCRDChange has an object applied again at once, if the old schema has refused it or dropped a part of it.
func (o *object) afterCRDChange() {
	if failure := o.attempts.Failure; failure != nil && !failure.Retryable {
		o.attempts = apply.Attempts{}
	}
	if o.applied != nil && o.applied.trimmed {
		o.applied = nil
		o.followsCRDChange = true
	}
}
