package stages

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"github.com/crdlink/crdlink/controllers/stages/internal/language"
	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
)

// workers is the number of objects of one kind that are played at a time.
const workers = 16

// role is what sets the objects of one kind apart. It hears of each change before the player acts on it.
type role interface {
	objects.Handler
	// admits reports whether an object is this controller's to play.
	admits(object *objects.Packed) bool
}

type anyObject struct{}

func (anyObject) Changed(*objects.Packed)     {}
func (anyObject) Deleted(types.UID)           {}
func (anyObject) Listed()                     {}
func (anyObject) admits(*objects.Packed) bool { return true }

// player schedules the Stages of one kind. Its queue hands an object to one worker at a time.
type player struct {
	*controller
	resource objects.Resource
	role     role
	queue    workqueue.TypedDelayingInterface[types.UID]
	cancel   context.CancelFunc
	// listed is closed after the first listing, so that the role knows every object before any is played.
	listed     chan struct{}
	markListed func()

	mu     sync.Mutex
	stages []*language.Stage
	// edition counts the changes to stages.
	edition int
	entries map[types.UID]*entry
	// idle holds the Stages that have been reported for changing nothing.
	idle []*language.Stage
}

func newPlayer(c *controller, resource objects.Resource, role role) *player {
	listed := make(chan struct{})
	return &player{
		controller: c, resource: resource, role: role,
		listed: listed, markListed: sync.OnceFunc(func() { close(listed) }),
		queue:   workqueue.NewTypedDelayingQueue[types.UID](),
		entries: map[types.UID]*entry{},
	}
}

func (p *player) start(ctx context.Context) {
	ctx, p.cancel = context.WithCancel(ctx)
	for range workers {
		p.tasks.Go(func() {
			if p.awaitStart(ctx) {
				p.work(ctx)
			}
		})
	}
	p.tasks.Go(func() {
		defer p.queue.ShutDown()
		p.client.Watch(ctx, p.resource, p)
	})
}

// awaitStart returns true once the player knows its objects and Stages, and false if ctx ends first.
func (p *player) awaitStart(ctx context.Context) bool {
	for _, step := range []chan struct{}{p.listed, p.briefed} {
		select {
		case <-step:
		case <-ctx.Done():
			return false
		}
	}
	return true
}

func (p *player) stop() {
	if p != nil {
		p.cancel()
	}
}

func (p *player) setStages(stages []*language.Stage) {
	p.mu.Lock()
	same := slices.Equal(p.stages, stages)
	if !same {
		p.stages = stages
		p.edition++
		p.idle = slices.DeleteFunc(p.idle, func(stage *language.Stage) bool { return !slices.Contains(stages, stage) })
	}
	p.mu.Unlock()
	if !same {
		p.revisit(func(*objects.Packed) bool { return true })
	}
}

// revisit looks again at objects that have not changed themselves.
func (p *player) revisit(wanted func(*objects.Packed) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for uid, e := range p.entries {
		if wanted(e.latest) {
			p.queue.Add(uid)
		}
	}
}

// nodeNames returns the nodes that the objects are bound to.
func (p *player) nodeNames() map[string]bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	names := map[string]bool{}
	for _, e := range p.entries {
		names[e.latest.NodeName] = true
	}
	return names
}

// Changed implements objects.Handler.
func (p *player) Changed(object *objects.Packed) {
	p.role.Changed(object)
	p.mu.Lock()
	e := p.entries[object.GetUID()]
	if e == nil {
		e = &entry{latest: object}
		p.entries[object.GetUID()] = e
	}
	p.mu.Unlock()
	p.offer(e, object)
}

// offer takes a version from the watch or from the answer to a patch, whichever comes first.
func (p *player) offer(e *entry, object *objects.Packed) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !objects.Older(object.GetResourceVersion(), e.latest.GetResourceVersion()) {
		e.latest = object
		p.queue.Add(object.GetUID())
	}
}

// Deleted implements objects.Handler.
func (p *player) Deleted(uid types.UID) {
	p.mu.Lock()
	delete(p.entries, uid)
	p.mu.Unlock()
	p.role.Deleted(uid)
}

// Listed implements objects.Handler.
func (p *player) Listed() {
	p.role.Listed()
	p.markListed()
}
