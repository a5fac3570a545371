package row

import (
	"context"

	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/teardown"
	"github.com/crdlink/crdlink/internal/link/teardown/plan"
)

// deleteCustomResources spares what a teardown would. After a failure the row goes on, and applies each object once it is gone.
func (r *Row) deleteCustomResources(ctx context.Context) {
	for i := range r.memory.objects {
		if o := &r.memory.objects[i]; !manifest.BuiltIn(o.written.Group) {
			o.applied = nil
		}
	}
	neighbours, err := r.neighbours(ctx)
	if err == nil {
		err = teardown.DeleteCustomResources(ctx, r.teardownOptions("recreating: "), teardown.Request{
			Leavers: []plan.Leaver{{Inventory: r.declared}}, Neighbours: neighbours, Keep: map[string][]plan.KeepRequest{r.memory.namespace: r.kept},
		})
	}
	if err != nil && ctx.Err() == nil {
		r.Log("warning: recreating: " + err.Error())
	}
}
