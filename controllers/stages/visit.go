package stages

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/controllers/stages/internal/language"
	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
)

// entry is what a player knows of one object.
type entry struct {
	// latest is guarded by player.mu. The other fields belong to the worker that holds the object.
	latest *objects.Packed
	// version and edition are those for which run was chosen.
	version string
	edition int
	// written is the version that the last request made. Earlier ones still on their way are out of date.
	written string
	// drawn won the draw for version, and author was the last to change the object.
	drawn, author *language.Stage
	run           run
}

// run is one playing of a Stage.
type run struct {
	stage *language.Stage
	// source is the version that matched. It is nil when nothing is left to do.
	source *objects.Packed
	// snapshot is source as every action sees it. It is dropped for as long as the run waits.
	snapshot         *objects.Object
	due              time.Time
	action, failures int
	// changed is set once an action has made a new version of the object.
	changed bool
}

// resumes reports whether a Stage that is still in force stopped halfway, and nobody else has written since.
func (e *entry) resumes(version string, stages []*language.Stage) bool {
	return e.run.source != nil && e.run.action > 0 && (version == e.version || version == e.written) && slices.Contains(stages, e.run.stage)
}

func (p *player) work(ctx context.Context) {
	random := rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64()))
	for {
		uid, closed := p.queue.Get()
		if closed || ctx.Err() != nil {
			return
		}
		p.visit(ctx, uid, random)
		p.queue.Done(uid)
	}
}

func (p *player) visit(ctx context.Context, uid types.UID, random *rand.Rand) {
	p.mu.Lock()
	e := p.entries[uid]
	if e == nil {
		p.mu.Unlock()
		return
	}
	object, stages, edition := e.latest, p.stages, p.edition
	p.mu.Unlock()

	version := object.GetResourceVersion()
	switch {
	case objects.Older(version, e.written):
		return
	case !p.role.admits(object):
		e.version, e.run = "", run{}
	case e.resumes(version, stages):
		// What the earlier actions wrote must not cancel the later ones.
	case version != e.version || edition != e.edition:
		next := p.choose(stages, object, random)
		// A change to other Stages neither restarts this one's clock nor plays it again.
		if version != e.version || next.stage != e.drawn {
			e.run, e.drawn = next, next.stage
		}
		e.version, e.edition = version, edition
	}
	if e.run.source == nil {
		return
	}
	if wait := time.Until(e.run.due); wait > 0 {
		e.run.snapshot = nil
		p.queue.AddAfter(uid, wait)
		return
	}
	if e.run.snapshot == nil {
		e.run.snapshot = e.run.source.Unpack()
	}
	if finished := p.play(ctx, e); e.run.snapshot == nil {
		switch {
		case e.run.changed:
			e.run, e.author = run{}, e.run.stage
		case finished && !e.run.stage.Builtin:
			e.run = p.afterIdle(e, stages, random)
		default:
			e.run = run{}
		}
		if e.run.source != nil || version != e.version || edition != e.edition {
			// A built-in Stage follows, or the run was resumed past this version. No watch event will come for either.
			p.queue.Add(uid)
		}
	}

	p.mu.Lock()
	gone := p.entries[uid] == nil
	p.mu.Unlock()
	if gone {
		// A template may have taken an address after the deletion freed the pod's.
		p.role.Deleted(uid)
	}
}

func (p *player) choose(stages []*language.Stage, source *objects.Packed, random *rand.Rand) run {
	object := source.Unpack()
	if p.scope.disregards(object) {
		return run{}
	}
	stage := language.Choose(stages, object, random, func(stage *language.Stage, err error) { p.report(object, stage, err) })
	if stage == nil {
		return run{}
	}
	now := time.Now()
	delay, err := stage.Delay(object, now, random)
	if err != nil {
		p.report(object, stage, err)
		if !errors.Is(err, language.ErrUndelayed) {
			return run{}
		}
	}
	return run{stage: stage, source: source, snapshot: object, due: now.Add(delay)}
}
