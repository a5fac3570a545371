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
	"github.com/crdlink/crdlink/internal/kube/cluster"
)

// entry is what a scheduler knows of one object.
type entry struct {
	// latest is guarded by scheduler.mu. The other fields belong to the worker that holds the object.
	latest *objects.Packed
	// version and stagesRevision are those for which run was chosen.
	version        string
	stagesRevision int
	// written is the version that the last request made. Earlier ones still on their way are out of date.
	written string
	// chosen won the weighted choice for version, and lastWriter was the last to change the object.
	chosen, lastWriter *language.Stage
	run                run
}

// run is one execution of a Stage.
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

func (s *scheduler) work(ctx context.Context) {
	random := rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64()))
	for {
		uid, closed := s.queue.Get()
		if closed || ctx.Err() != nil {
			return
		}
		s.process(ctx, uid, random)
		s.queue.Done(uid)
	}
}

func (s *scheduler) process(ctx context.Context, uid types.UID, random *rand.Rand) {
	s.mu.Lock()
	e := s.entries[uid]
	if e == nil {
		s.mu.Unlock()
		return
	}
	object := e.latest
	stages, stagesRevision := s.stages, s.stagesRevision
	s.mu.Unlock()

	version := object.GetResourceVersion()
	switch {
	case cluster.Older(version, e.written):
		return
	case !s.handler.manages(object):
		e.version = ""
		e.run = run{}
	case e.resumes(version, stages):
		// What the earlier actions wrote must not cancel the later ones.
	case version != e.version || stagesRevision != e.stagesRevision:
		next := s.choose(stages, object, random)
		// A change to other Stages neither restarts this one's clock nor plays it again.
		if version != e.version || next.stage != e.chosen {
			e.run, e.chosen = next, next.stage
		}
		e.version, e.stagesRevision = version, stagesRevision
	}
	if e.run.source == nil {
		return
	}
	if wait := time.Until(e.run.due); wait > 0 {
		e.run.snapshot = nil
		s.queue.AddAfter(uid, wait)
		return
	}
	if e.run.snapshot == nil {
		e.run.snapshot = e.run.source.Unpack()
	}
	finished := s.runActions(ctx, e)
	if e.run.snapshot == nil {
		switch {
		case e.run.changed:
			e.lastWriter = e.run.stage
			e.run = run{}
		case finished && !e.run.stage.Builtin:
			e.run = s.afterIdle(e, stages, random)
		default:
			e.run = run{}
		}
		if e.run.source != nil || version != e.version || stagesRevision != e.stagesRevision {
			// A built-in Stage follows, or the run was resumed past this version. No watch event will come for either.
			s.queue.Add(uid)
		}
	}

	s.mu.Lock()
	gone := s.entries[uid] == nil
	s.mu.Unlock()
	if gone {
		// A template may have taken an address after the deletion freed the pod's.
		s.handler.Deleted(uid)
	}
}

func (s *scheduler) choose(stages []*language.Stage, source *objects.Packed, random *rand.Rand) run {
	object := source.Unpack()
	if s.scope.disregards(object) {
		return run{}
	}
	stage := language.Choose(stages, object, random, func(stage *language.Stage, err error) { s.report(object, stage, err) })
	if stage == nil {
		return run{}
	}
	now := time.Now()
	delay, err := stage.Delay(object, now, random)
	if err != nil {
		s.report(object, stage, err)
		if !errors.Is(err, language.ErrUndelayed) {
			return run{}
		}
	}
	return run{stage: stage, source: source, snapshot: object, due: now.Add(delay)}
}
