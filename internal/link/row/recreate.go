package row

import (
	"context"

	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/apply"
	"github.com/crdlink/crdlink/internal/link/readiness"
	"github.com/crdlink/crdlink/internal/link/teardown"
	"github.com/crdlink/crdlink/internal/link/teardown/plan"
)

// deleteCustomResources spares what a teardown would. It waits for finalizers for as long as they take, since the row has a timeout of its own.
func (r *Row) deleteCustomResources(ctx context.Context) {
	for i := range r.memory.objects {
		if o := &r.memory.objects[i]; !manifest.BuiltIn(o.written.Group) {
			o.applied = nil
		}
	}
	neighbours, err := r.neighbours(ctx)
	if err == nil {
		options := r.teardownOptions("recreating: ")
		options.Timeout = 0
		err = teardown.DeleteCustomResources(ctx, options, teardown.Request{
			Leavers: []plan.Leaver{{Inventory: r.declared}}, Neighbours: neighbours, Keep: map[string][]plan.KeepRequest{r.memory.namespace: r.kept},
		})
	}
	if err != nil {
		r.memory.recreation = Item{Subject: "recreating"}.with(readiness.Failed, apply.Classify(err).Message+"; press Recreate to try again, or refresh the row")
	}
}
