package stages

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"github.com/crdlink/crdlink/controllers/stages/internal/language"
	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
	"github.com/crdlink/crdlink/internal/kube/cluster"
)

// workers is the number of objects of one kind that are processed at a time.
const workers = 16

// handler is what sets the objects of one kind apart. It hears of each change before the scheduler acts on it.
type handler interface {
	objects.Handler
	// manages reports whether an object is this controller's to play.
	manages(object *objects.Packed) bool
}

type anyObject struct{}

func (anyObject) Changed(*objects.Packed)      {}
func (anyObject) Deleted(types.UID)            {}
func (anyObject) Listed()                      {}
func (anyObject) manages(*objects.Packed) bool { return true }

// scheduler schedules the Stages of one kind. Its queue hands an object to one worker at a time.
type scheduler struct {
	*controller
	resource objects.Resource
	handler  handler
	queue    workqueue.TypedDelayingInterface[types.UID]
	cancel   context.CancelFunc
	// listed is closed after the first listing, so that the handler knows every object before any is played.
	listed     chan struct{}
	markListed func()
	// forbidden is set while its kind may not be listed.
	forbidden atomic.Bool

	mu     sync.Mutex
	stages []*language.Stage
	// stagesRevision counts the changes to stages.
	stagesRevision int
	entries        map[types.UID]*entry
	// idle holds the Stages that have been reported for changing nothing.
	idle []*language.Stage
}

func newScheduler(c *controller, resource objects.Resource, handler handler) *scheduler {
	listed := make(chan struct{})
	return &scheduler{
		controller: c, resource: resource, handler: handler,
		listed: listed, markListed: sync.OnceFunc(func() { close(listed) }),
		queue:   workqueue.NewTypedDelayingQueue[types.UID](),
		entries: map[types.UID]*entry{},
	}
}

func (s *scheduler) start(ctx context.Context) {
	ctx, s.cancel = context.WithCancel(ctx)
	for range workers {
		s.tasks.Go(func() {
			if s.awaitStart(ctx) {
				s.work(ctx)
			}
		})
	}
	s.tasks.Go(func() {
		defer s.queue.ShutDown()
		s.client.Watch(ctx, s.resource, s)
	})
}

// awaitStart returns true once the scheduler knows its objects and Stages, and false if ctx ends first.
func (s *scheduler) awaitStart(ctx context.Context) bool {
	for _, step := range []chan struct{}{s.listed, s.stagesLoaded} {
		select {
		case <-step:
		case <-ctx.Done():
			return false
		}
	}
	return true
}

func (s *scheduler) stop() {
	if s != nil {
		s.cancel()
	}
}

func (s *scheduler) setStages(stages []*language.Stage) {
	s.mu.Lock()
	same := slices.Equal(s.stages, stages)
	if !same {
		s.stages = stages
		s.stagesRevision++
		s.idle = slices.DeleteFunc(s.idle, func(stage *language.Stage) bool { return !slices.Contains(stages, stage) })
	}
	s.mu.Unlock()
	if !same {
		s.requeue(func(*objects.Packed) bool { return true })
	}
}

// requeue looks again at objects that have not changed themselves.
func (s *scheduler) requeue(wanted func(*objects.Packed) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for uid, e := range s.entries {
		if wanted(e.latest) {
			s.queue.Add(uid)
		}
	}
}

// nodeNames returns the nodes that the objects are bound to.
func (s *scheduler) nodeNames() map[string]bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	names := map[string]bool{}
	for _, e := range s.entries {
		names[e.latest.NodeName] = true
	}
	return names
}

// Changed implements objects.Handler.
func (s *scheduler) Changed(object *objects.Packed) {
	s.handler.Changed(object)
	s.mu.Lock()
	e := s.entries[object.GetUID()]
	if e == nil {
		e = &entry{latest: object}
		s.entries[object.GetUID()] = e
	}
	s.mu.Unlock()
	s.observe(e, object)
}

// observe takes a version from the watch or from the answer to a patch, whichever comes first.
func (s *scheduler) observe(e *entry, object *objects.Packed) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !cluster.Older(object.GetResourceVersion(), e.latest.GetResourceVersion()) {
		e.latest = object
		s.queue.Add(object.GetUID())
	}
}

// Deleted implements objects.Handler.
func (s *scheduler) Deleted(uid types.UID) {
	s.mu.Lock()
	delete(s.entries, uid)
	s.mu.Unlock()
	s.handler.Deleted(uid)
}

// Listed implements objects.Handler.
func (s *scheduler) Listed() {
	s.handler.Listed()
	s.markListed()
	if s.forbidden.Swap(false) {
		s.notify()
	}
}

// Forbidden has the kind's Stages say so.
func (s *scheduler) Forbidden() {
	s.forbidden.Store(true)
	s.notify()
}
