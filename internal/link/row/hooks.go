package row

import (
	"context"
	"errors"

	"github.com/crdlink/crdlink/internal/link/hooks"
	"github.com/crdlink/crdlink/internal/link/readiness"
)

// runHooks runs one stage, and leaves its news for the next pass. After a failure it stays at that stage, until the row is started again.
func (r *Row) runHooks(ctx context.Context, stage hookStage) {
	tell := func(status hookStatus) {
		r.hookNews.Store(&status)
		r.changed.Notify()
	}
	runner := r.hookRunner(ctx)
	runner.Report = func(status hooks.Status) {
		tell(hookStatus{stage, Item{Subject: status.Subject}.with(status.Verdict, status.Message), status})
	}
	run, next := r.install.Pre, beforePost
	if stage == runningPost {
		run, next = r.install.Post, noHooksLeft
	}
	err := run(ctx, runner)
	failed, isStatus := errors.AsType[hooks.Status](err)
	switch {
	case err == nil:
		tell(hookStatus{stage: next})
	case isStatus:
		runner.Report(failed)
	default:
		tell(hookStatus{stage: stage, item: Item{Subject: "hooks"}.with(readiness.Failed, err.Error())})
	}
}

func (r *Row) hookRunner(ctx context.Context) *hooks.Runner {
	return &hooks.Runner{Applier: r.applier, Catalog: r.Shared.Catalog.Fork(ctx, func() {}), Marks: r.marks()}
}
