// Package teardown deletes a row's objects in an order that lets finalizers run, and spares what is not the row's to delete.
// It observes the cluster, has package plan decide, and carries that out. It never removes a finalizer.
package teardown

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/hooks"
	"github.com/crdlink/crdlink/internal/link/inventory"
	"github.com/crdlink/crdlink/internal/link/teardown/plan"
)

// Options says how to delete.
type Options struct {
	Client  *cluster.Client
	Catalog *kinds.Catalog
	// CRDs and Namespaces say whether objects of those kinds may go.
	CRDs, Namespaces bool
	// Timeout bounds each wait for finalizers. Zero means no bound.
	Timeout time.Duration
	// HookTimeout bounds the delete hooks of one row at one event. Zero means the default.
	HookTimeout time.Duration
	// DryRun has the plan logged, and nothing changed.
	DryRun bool
	// Operators may be nil. The caller stops them in any case.
	Operators Operators
	// KubectlFlags end each command that is shown to the user, so that it reaches this cluster.
	KubectlFlags []string
	// Log receives one line for each thing done or kept. Calls never overlap.
	Log func(line string)
}

// Operators run on this machine, and only when they are asked to. Either method may be called again.
type Operators interface {
	// Start is called before the first finalizer is awaited.
	Start(ctx context.Context) error
	// Stop is called once they are no longer needed.
	Stop()
}

// pass is one attempt to delete a set of groups. It stops at the first failure, so that
// the operators which a second attempt needs are still there.
type pass struct {
	Options
	// attached holds the objects that the leaving rows only judge.
	attached []manifest.Ref
	// alongside holds the inventories of rows that others are deleting now. Their operators may be among our objects.
	alongside []inventory.Inventory
	// uninstalls holds the delete hooks of the leaving rows. It is nil for a prune.
	uninstalls []uninstall

	mu sync.Mutex
	// input holds the objects that have not been deleted yet.
	input   plan.Input
	deleted []plan.Object
}

func newPass(ctx context.Context, options Options, groups []plan.Group, ownership plan.Ownership) (*pass, error) {
	p := &pass{Options: options, input: plan.Input{Ownership: ownership, CRDs: options.CRDs, Namespaces: options.Namespaces}}
	var err error
	p.input.Objects, err = p.survey(ctx, groups)
	return p, err
}

// run deletes all that may go, and returns the last decision, which has only kept objects.
// It decides afresh after each stage, since what the stage found may keep more.
func (p *pass) run(ctx context.Context) (plan.Plan, error) {
	if err := p.drain(ctx); err != nil {
		return plan.Plan{}, err
	}
	if err := p.removeCertificates(ctx); err != nil {
		return plan.Plan{}, err
	}
	var err error
	p.input.InUse, err = p.crdsInUse(ctx, plan.Decide(p.input).Going(), false)
	if err != nil {
		return plan.Plan{}, err
	}
	due := p.dueUninstalls(plan.Decide(p.input))
	if err := p.runHooks(ctx, due, (*hooks.Uninstall).Pre); err != nil {
		return plan.Plan{}, err
	}
	// Letting go of a kept object is a write that may need a webhook.
	if p.Operators != nil && len(plan.Decide(p.input).Kept) == 0 {
		p.Operators.Stop()
	}
	if err := p.removeSteps(ctx, plan.Interceptors, plan.Rest); err != nil {
		return plan.Plan{}, err
	}
	if err := p.runHooks(ctx, due, (*hooks.Uninstall).Post); err != nil {
		return plan.Plan{}, err
	}
	if err := p.removeSteps(ctx, plan.HookRecords, plan.HookRecords); err != nil {
		return plan.Plan{}, err
	}
	if err := p.removeRevivedRoles(ctx); err != nil {
		return plan.Plan{}, err
	}
	if p.Namespaces {
		p.input.Staying, err = p.liveAttachments(ctx)
		if err != nil {
			return plan.Plan{}, err
		}
		if err := p.removeSteps(ctx, plan.Namespaces, plan.Namespaces); err != nil {
			return plan.Plan{}, err
		}
	}
	decided := plan.Decide(p.input)
	return decided, each(ctx, decided.Kept, p.letGo)
}

// removeSteps carries out the rounds of the steps from first to last.
func (p *pass) removeSteps(ctx context.Context, first, last plan.Step) error {
	for _, round := range plan.Decide(p.input).Rounds {
		if round.Step < first || round.Step > last {
			continue
		}
		if err := p.runHooksBefore(ctx, round); err != nil {
			return err
		}
		if err := p.removeAndWait(ctx, round.Objects); err != nil {
			return err
		}
	}
	return nil
}

// update replaces what is known of an object with a fresher reading.
func (p *pass) update(fresh plan.Object) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.IndexFunc(p.input.Objects, func(known plan.Object) bool { return known.Ref == fresh.Ref }); i >= 0 {
		p.input.Objects[i] = fresh
	}
}

func (p *pass) markDeleted(object plan.Object) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.input.Objects = slices.DeleteFunc(p.input.Objects, func(known plan.Object) bool { return known.Ref == object.Ref })
	p.deleted = append(p.deleted, object)
}

func (p *pass) keeps(object plan.Object) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, stays := p.input.Keeps(object)
	return stays
}

func (p *pass) logf(format string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.Log(fmt.Sprintf(format, args...))
}

// DefaultTimeout is how long a finalizer gets where nobody has said otherwise.
const DefaultTimeout = time.Minute
