package teardown

import (
	"context"
	"slices"
	"strings"

	"github.com/crdlink/crdlink/internal/link/hooks"
	"github.com/crdlink/crdlink/internal/link/teardown/plan"
)

// preview logs the plan that run would follow, if each finalizer and hook did its work.
func (p *pass) preview(ctx context.Context, pruning bool) error {
	var err error
	p.input.Staying, err = p.liveAttachments(ctx)
	if err != nil {
		return err
	}
	decided, err := p.forecast(ctx)
	if err != nil {
		return err
	}
	pre := p.dueUninstalls(decided)
	post := slices.Clone(pre)
	for _, round := range decided.Rounds {
		pre = p.previewHooks(ctx, pre, hooks.PreDelete, func(u uninstall) bool { return u.before(round) || round.Step > plan.Finalized })
		post = p.previewHooks(ctx, post, hooks.PostDelete, func(uninstall) bool { return round.Step > plan.Rest })
		for _, object := range round.Objects {
			p.logf("%s", previewOf(object, pruning))
		}
	}
	for _, kept := range decided.Kept {
		p.logf("would keep %s: %s", kept.Ref, kept.Reason)
	}
	return nil
}

// previewHooks logs those that are due, and returns the others.
func (p *pass) previewHooks(ctx context.Context, all []uninstall, event hooks.Event, isDue func(uninstall) bool) (later []uninstall) {
	for _, u := range all {
		if !isDue(u) {
			later = append(later, u)
			continue
		}
		for _, name := range u.Preview(ctx, p.hookRunner(), event) {
			p.logf("would run the %s", name)
		}
	}
	return later
}

func previewOf(object plan.Object, pruning bool) string {
	line := "would delete " + object.Ref.String()
	switch {
	case pruning:
		line = "would prune " + object.Ref.String() + ": it has left the YAML"
	case hooks.IsRecord(object.Ref, object.Meta.Labels):
		line += ": it is crdlink's record of the hooks"
	case object.Unmarked:
		line += ": it is in the YAML"
	default:
		line += ": it was applied under this name"
	}
	if plan.NeedsOperator(object.Meta.Finalizers) {
		line += ", and wait for finalizer " + strings.Join(object.Meta.Finalizers, ", ")
	}
	return line
}
