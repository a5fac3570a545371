package teardown

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/apply"
	"github.com/crdlink/crdlink/internal/link/hooks"
	"github.com/crdlink/crdlink/internal/link/overrides"
	"github.com/crdlink/crdlink/internal/link/readiness"
	"github.com/crdlink/crdlink/internal/link/teardown/plan"
)

// DefaultHookTimeout is the same as Helm's.
const DefaultHookTimeout = 5 * time.Minute

// uninstall is the delete hooks of one group.
type uninstall struct {
	*hooks.Uninstall
	record plan.Object
}

// readUninstalls keeps the order of dependencies.
func (p *pass) readUninstalls(ctx context.Context) error {
	for _, object := range p.input.Objects {
		if p.keeps(object) || !hooks.IsRecord(object.Ref, object.Meta.Labels) {
			continue
		}
		var found *hooks.Uninstall
		err := retry(ctx, func() (err error) {
			found, err = hooks.ReadUninstall(ctx, p.Client, object.Ref)
			return err
		})
		if err != nil {
			return err
		}
		if found != nil {
			p.uninstalls = append(p.uninstalls, uninstall{found, object})
		}
	}
	return nil
}

// dueUninstalls leaves out those of which a workload stays, since their hooks would break it.
func (p *pass) dueUninstalls(decided plan.Plan) []uninstall {
	var kept []manifest.Ref
	for _, one := range decided.Kept {
		kept = append(kept, one.Ref)
	}
	return slices.DeleteFunc(slices.Clone(p.uninstalls), func(u uninstall) bool {
		return len(plan.Without(u.Workloads(), kept)) < len(u.Workloads())
	})
}

// forecast decides as if the drain had ended.
func (p *pass) forecast(ctx context.Context) (plan.Plan, error) {
	input := p.input
	var err error
	input.InUse, err = p.crdsInUse(ctx, plan.Decide(input).Going(), true)
	return plan.Decide(input), err
}

// before reports whether the pre-delete hooks come before a round of the drain. As in Helm, they find the chart's own objects
// in place. Other rows' custom resources have gone by then, since a hook may stop the operator.
func (u uninstall) before(round plan.Round) bool {
	return round.Step <= plan.Finalized && slices.ContainsFunc(round.Objects, func(object plan.Object) bool { return object.Group == u.record.Group })
}

func (p *pass) runHooksBefore(ctx context.Context, round plan.Round) error {
	later := func(u uninstall) bool { return !u.before(round) }
	if len(slices.DeleteFunc(slices.Clone(p.uninstalls), later)) == 0 {
		return nil
	}
	decided, err := p.forecast(ctx)
	if err != nil {
		return err
	}
	return p.runHooks(ctx, slices.DeleteFunc(p.dueUninstalls(decided), later), (*hooks.Uninstall).Pre)
}

func (p *pass) runHooks(ctx context.Context, due []uninstall, phase func(*hooks.Uninstall, context.Context, hooks.Runner) error) error {
	for _, u := range due {
		if err := p.runPhase(ctx, u, phase); err != nil {
			skip := p.deleteCommands(ctx, []plan.Object{u.record})[0]
			return fmt.Errorf("%w\nNothing more was deleted. Run this again to retry the hook; an edit to it counts once the YAML has been applied. To go on without the delete hooks, first run:\n  %s", err, skip)
		}
	}
	return nil
}

func (p *pass) runPhase(ctx context.Context, u uninstall, phase func(*hooks.Uninstall, context.Context, hooks.Runner) error) error {
	timeout := cmp.Or(p.HookTimeout, DefaultHookTimeout)
	bounded, stop := context.WithTimeout(ctx, timeout)
	defer stop()
	var last hooks.Status
	runner := p.hookRunner()
	runner.Report = func(status hooks.Status) {
		if status != last {
			p.logf("%s", status.Error())
		}
		last = status
		if status.Verdict == readiness.Failed {
			stop()
		}
	}
	err := phase(u.Uninstall, bounded, runner)
	switch {
	case err == nil, ctx.Err() != nil, bounded.Err() == nil:
		return err
	case last.Verdict == readiness.Failed:
		return last
	}
	return fmt.Errorf("%w after %s:\n  %s", ErrStuck, timeout, last.Error())
}

func (p *pass) hookRunner() hooks.Runner {
	log := func(line string) { p.logf("%s", line) }
	return hooks.Runner{Applier: &apply.Applier{Client: p.Client, Advise: overrides.InStarlark, Log: log}, Catalog: p.Catalog}
}
