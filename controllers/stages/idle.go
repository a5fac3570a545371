package stages

import (
	"math/rand/v2"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/crdlink/crdlink/controllers/stages/internal/language"
	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
)

// afterIdle returns what follows a user's Stage that left its object as it was. No watch event comes of such a run, so
// as in kwok the user's other Stages get no turn; the built-in ones do, unless the Stage holds the object.
func (s *scheduler) afterIdle(e *entry, stages []*language.Stage, random *rand.Rand) run {
	stage, source := e.run.stage, e.run.source
	var next run
	if builtins := slices.DeleteFunc(slices.Clone(stages), func(other *language.Stage) bool { return !other.Builtin }); len(builtins) > 0 {
		next = s.choose(builtins, source, random)
	}
	// A Stage that made the object what it is, or whose work lies elsewhere, is expected to change nothing.
	expected := e.lastWriter == stage || slices.ContainsFunc(stage.Actions, func(a language.Action) bool { return a.Apply != nil || a.Delete })
	switch {
	case next.stage != nil && holds(stage):
		if !expected || terminating(source) {
			s.reportIdle(stage, source, "; the built-in Stages wait for as long as it matches")
		}
		return run{}
	case !expected:
		s.reportIdle(stage, source, "")
	}
	return next
}

// holds reports whether a Stage keeps the built-in ones waiting even when it changes nothing. One that writes the
// status would undo their work for ever, and one without actions has no other use.
func holds(stage *language.Stage) bool {
	return len(stage.Actions) == 0 || slices.ContainsFunc(stage.Actions, func(a language.Action) bool {
		return a.Patch != nil && a.Patch.Subresource == "status" || a.Apply != nil && a.Apply.Subresource == "status"
	})
}

// reportIdle speaks once for each Stage.
func (s *scheduler) reportIdle(stage *language.Stage, source *objects.Packed, consequence string) {
	s.mu.Lock()
	reported := slices.Contains(s.idle, stage)
	if !reported {
		s.idle = append(s.idle, stage)
	}
	s.mu.Unlock()
	if reported {
		return
	}
	object := source.Unpack()
	message := "matched " + describe(object) + " and changed nothing" + consequence
	if slices.ContainsFunc(stage.Actions, func(a language.Action) bool { return a.Patch != nil }) {
		message += ". If that is not meant, check its selector, and the field names and subresource of its patch"
	}
	s.log.Info("A Stage "+message, "stage", stage.Name)
	s.events.Eventf(reference(object), corev1.EventTypeNormal, "StageIdle", "Stage %q %s", stage.Name, message)
	s.warn(stage.Name, message)
}
