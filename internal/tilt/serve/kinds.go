package serve

import (
	"context"
	"reflect"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/link/linkkind"
)

// followKinds has the rows that a change of link_kind concerns judge again. Their own specs have not changed, so Tilt restarts none of them.
func (h *helper) followKinds(ctx context.Context, changed cluster.Signal) {
	for changed.Wait(ctx) {
		for _, s := range h.supervisors() {
			go s.followKinds(ctx)
		}
	}
}

func (s *supervisor) followKinds(ctx context.Context) {
	s.turn.Lock()
	defer s.turn.Unlock()
	declared, err := s.kinds.Declared(ctx)
	if err != nil || s.last == nil || s.last.stopped.Load() || reflect.DeepEqual(s.last.concerning(declared), s.last.linkKinds) {
		return
	}
	s.restart(ctx, s.last.connection(), func(context.Context, *connection) (beginning, error) { return s.last.continuation(), nil })
}

// concerning returns the declarations that may bear on the run. Any may on what Tilt itself applies.
func (r *run) concerning(declared linkkind.Set) linkkind.Set {
	if r.declaration.Native {
		return declared
	}
	return declared.Concerning(r.kindNames)
}
