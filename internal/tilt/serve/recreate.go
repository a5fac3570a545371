package serve

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/tilt/api"
	"github.com/crdlink/crdlink/internal/tilt/load"
	"github.com/crdlink/crdlink/internal/tilt/project"
)

// afterRebuild has the rows that name rebuilt in recreate_on create their custom resources again. It does not block.
func (h *helper) afterRebuild(ctx context.Context, rebuilt string) {
	for _, s := range h.supervisors() {
		go s.recreate(ctx, func(r *run) bool {
			if !slices.Contains(r.declaration.RecreateOn, rebuilt) {
				return false
			}
			if isManual(ctx, s.tilt, s.name) {
				r.log(fmt.Sprintf("%q was rebuilt. This row is manual, so its custom resources stay until you press Recreate.", rebuilt))
				return false
			}
			r.log(fmt.Sprintf("Recreating the custom resources, since %q was rebuilt", rebuilt))
			return true
		})
	}
}

// announcer returns what tells of this row's rebuild.
func (s *supervisor) announcer(ctx context.Context) func() {
	return func() { s.afterRebuild(ctx, s.name) }
}

var allButtons = cluster.Query{Resource: api.Buttons, Labels: api.RoleLabel + "=" + load.RoleRecreate}

// followButtons acts on the presses that come after its first look, so that a new helper repeats none.
func (h *helper) followButtons(ctx context.Context) {
	changed := cluster.NewSignal()
	buttons := api.Watch[api.Button](ctx, h.tilt, allButtons, changed.Notify)
	pressedAt := map[string]time.Time{}
	for changed.Wait(ctx) {
		all, _ := buttons.Items()
		for _, button := range all {
			before, known := pressedAt[button.Metadata.Name]
			latest := button.Status.LastClickedAt.Time
			pressedAt[button.Metadata.Name] = latest
			if known && latest.After(before) {
				h.afterPress(ctx, button.Metadata.Name)
			}
		}
	}
}

func (h *helper) afterPress(ctx context.Context, button string) {
	for _, s := range h.supervisors() {
		if load.ObjectName(load.RoleRecreate, s.name) == button {
			go s.recreate(ctx, func(r *run) bool {
				r.log("Recreating the custom resources")
				return true
			})
		}
	}
}

// recreate does nothing for a row that is disabled, or has not started.
func (s *supervisor) recreate(ctx context.Context, wanted func(*run) bool) {
	s.turn.Lock()
	defer s.turn.Unlock()
	if s.last == nil || s.last.stopped.Load() || !wanted(s.last) {
		return
	}
	s.restart(ctx, s.last.connection(), func(context.Context, *connection) (beginning, error) {
		from := s.last.continuation()
		from.recreate = true
		return from, nil
	})
}

// checkRecreateOn can be done only once the Tiltfile has loaded, since a row may be declared later.
func (r *run) checkRecreateOn(ctx context.Context) {
	for _, name := range r.declaration.RecreateOn {
		if rebuilds, err := project.Rebuilds(ctx, r.tilt, name); err == nil && !rebuilds {
			r.log(fmt.Sprintf("warning: recreate_on: there is no k8s_operator row, and no row with image_deps, called %q; check the name", name))
		}
	}
}
