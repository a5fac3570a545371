package serve

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/crdlink/crdlink/internal/link/inventory"
	"github.com/crdlink/crdlink/internal/link/row"
	"github.com/crdlink/crdlink/internal/tilt/api"
	"github.com/crdlink/crdlink/internal/tilt/cleanup"
	"github.com/crdlink/crdlink/internal/tilt/load"
)

const heldBack = "The edit is held back until the row is triggered."

// supervisor starts and stops the runs of one row, as Tilt starts and stops its clients.
type supervisor struct {
	*helper
	name string

	// turn is held for each step, requests to Tilt included, so that a row's steps keep their order.
	turn sync.Mutex
	// last may have stopped. It is nil until the row has run, and once it has been disabled.
	last *run
	// record is that of last, or else of an earlier helper's last run.
	record *record
	// processes is nil unless the row runs some.
	processes *processes
	// newest is the number of the latest client.
	newest int
	// stopWaiting ends what waits for Tilt on behalf of last.
	stopWaiting context.CancelFunc
}

// inherit looks after a row of an earlier helper, until a client comes for it.
func (s *supervisor) inherit(ctx context.Context, earlier *record) {
	s.turn.Lock()
	defer s.turn.Unlock()
	s.record = earlier
	s.awaitRemoval(ctx)
}

func (s *supervisor) attach(ctx context.Context, c *connection) {
	s.turn.Lock()
	defer s.turn.Unlock()
	switch {
	case c.Follower && s.last != nil && s.last.handOver(c):
		s.awaitRemoval(ctx)
	case c.Follower && s.newest > 0, c.number < s.newest:
		c.exit("") // the row has had another client since
	default:
		s.newest = c.number
		s.restart(ctx, c, s.choose)
	}
}

func (s *supervisor) detach(ctx context.Context, c *connection) {
	s.turn.Lock()
	defer s.turn.Unlock()
	if s.last != nil && s.last.connection() == c {
		s.last.stop()
		s.awaitRemoval(ctx)
	}
}

// restart replaces the last run with one that begins where choose says.
func (s *supervisor) restart(ctx context.Context, c *connection, choose func(context.Context, *connection) (beginning, error)) {
	s.stopWaiting()
	if s.last != nil {
		s.last.stop()
		s.last.connection().setReady(false)
		if before := s.last.connection(); before != c {
			before.exit("")
		}
	}
	from, err := choose(ctx, c)
	if s.record != nil {
		s.record.Client = c.Request
	}
	var next *run
	if err == nil {
		next, err = s.start(ctx, c, from)
	}
	if err != nil {
		c.exit(fmt.Sprintf("%s cannot start: %v", s.name, err))
		s.awaitRemoval(ctx)
		return
	}
	if s.record != nil && s.record.Hash != from.hash {
		s.removeHeldSpec(ctx)
	}
	if s.last != nil && s.last.connection() == c {
		next.recovering.CompareAndSwap(false, s.last.recovering.Load()) // its trigger is still on its way
	}
	s.last = next
	s.record = next.record()
	if from.hash != c.Hash {
		if err := saveHeldSpec(ctx, s.tilt, from); err != nil {
			next.log("warning: " + err.Error())
		}
	}
	switch {
	case c.Follower:
		s.awaitRemoval(ctx)
	case from.hash != c.Hash:
		next.log(heldBack)
		s.awaitTrigger(ctx, c)
	}
}

// beginning is where a run starts from.
type beginning struct {
	hash     string
	spec     api.ConfigMap
	progress row.Progress
	// afresh is set if all is to be applied, and refresh if that is because the row was triggered with no edit.
	afresh, refresh bool
	// recreate is set while the custom resources have yet to be deleted.
	recreate bool
	// appliedAt is when the row was last told to apply.
	appliedAt time.Time
	// builds are the images with which the progress was made.
	builds map[string]build
}

// choose tells why Tilt has started a client. Tilt does so for a trigger, and for an edit even if the row is manual.
func (s *supervisor) choose(ctx context.Context, c *connection) (beginning, error) {
	switch {
	case s.record == nil:
		return s.afresh(ctx, c)
	case s.last == nil && c.Request == s.record.Client:
		return s.afterLoss(ctx)
	case c.Hash == s.record.Client.Hash && s.last != nil && s.last.recovering.Load():
		return s.last.continuation(), nil
	case c.Hash == s.record.Client.Hash:
		return s.afresh(ctx, c)
	}
	var shown api.UIResource
	if err := s.tilt.Get(ctx, api.UIResources, "", s.name, &shown); err != nil {
		return beginning{}, fmt.Errorf("reading the row's trigger mode from Tilt: %w", err)
	}
	switch {
	case !shown.Manual() || shown.TriggeredAfter(s.record.AppliedAt):
		return s.afresh(ctx, c)
	case s.last == nil:
		return beginning{}, errors.New("it holds an edit back, and the spec from before was lost with crdlink's helper; trigger the row to apply the edit")
	}
	return s.last.continuation(), nil
}

func (s *supervisor) afresh(ctx context.Context, c *connection) (beginning, error) {
	from := beginning{hash: c.Hash, appliedAt: time.Now(), afresh: true, refresh: s.record != nil && s.record.Hash == c.Hash}
	if err := s.tilt.Get(ctx, api.ConfigMaps, "", load.SpecName(c.Hash), &from.spec); err != nil {
		return from, fmt.Errorf("reading the row from Tilt: %w", err)
	}
	if s.record != nil {
		s.cleanUp() // the row may have moved to another namespace
	}
	return from, nil
}

// afterLoss carries on from an earlier helper.
func (s *supervisor) afterLoss(ctx context.Context) (beginning, error) {
	from := beginning{hash: s.record.Hash, progress: s.record.Progress, appliedAt: s.record.AppliedAt}
	name := load.SpecName(from.hash)
	if from.hash != s.record.Client.Hash {
		name = heldSpecName(from.hash)
	}
	if err := s.tilt.Get(ctx, api.ConfigMaps, "", name, &from.spec); err != nil {
		return from, fmt.Errorf("reading the row from Tilt: %w; trigger the row", err)
	}
	return from, nil
}

func (s *supervisor) removeHeldSpec(ctx context.Context) {
	_ = s.tilt.Remove(ctx, api.ConfigMaps, heldSpecName(s.record.Hash)) // it goes with Tilt at the latest
}

// awaitTrigger covers a trigger that came so soon after an edit that Tilt started one client for both.
func (s *supervisor) awaitTrigger(ctx context.Context, c *connection) {
	appliedAt := s.last.appliedAt
	triggered := func(shown api.UIResource, _ bool) bool { return shown.TriggeredAfter(appliedAt) }
	s.await(ctx, func(ctx context.Context) error { return api.Await(ctx, s.tilt, api.UIResources, s.name, triggered) }, func() {
		s.restart(ctx, c, s.afresh)
	})
}

// awaitRemoval cleans up once a row that has no process in Tilt is disabled, or has left the Tiltfile.
func (s *supervisor) awaitRemoval(ctx context.Context) {
	if s.record == nil || s.tilt.Session.CI {
		return
	}
	removed := func(toggle api.ConfigMap, exists bool) bool { return !exists || toggle.Disabled() }
	s.await(ctx, func(ctx context.Context) error {
		return api.Await(ctx, s.tilt, api.ConfigMaps, api.DisableName(s.name), removed)
	}, func() {
		if s.last != nil {
			s.last.stop()
			s.last.connection().exit("")
		}
		s.cleanUp()
		s.removeHeldSpec(ctx)
		s.record.remove(s.tilt.Session)
		s.stopProcessesAfterCleanUp(ctx, s.record.Declared.Owner)
		s.last, s.record = nil, nil
	})
}

// stopProcessesAfterCleanUp leaves them running for their finalizers and webhooks.
func (s *supervisor) stopProcessesAfterCleanUp(ctx context.Context, owner inventory.Owner) {
	if s.processes != nil {
		s.processes.setOutput(s.log)
		s.await(ctx, func(ctx context.Context) error { return cleanup.AwaitEnd(ctx, s.tilt, owner) }, s.stopProcesses)
	}
}

// await takes the step once wait has returned, unless another step has come first.
func (s *supervisor) await(ctx context.Context, wait func(context.Context) error, step func()) {
	s.stopWaiting()
	ctx, s.stopWaiting = context.WithCancel(ctx)
	go func() {
		err := wait(ctx)
		s.turn.Lock()
		defer s.turn.Unlock()
		if err == nil && ctx.Err() == nil {
			step()
		}
	}()
}

func (s *supervisor) cleanUp() {
	if err := cleanup.HandOver(s.tilt, s.record.Declared); err != nil {
		s.log(fmt.Sprintf("warning: the objects of %s stay until tilt down: %v", s.name, err))
	}
}
