package hooks

import (
	"context"
	"slices"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/manifest"
)

// Uninstall is the delete hooks of an installed chart, as they were when it was last applied.
type Uninstall struct {
	ref    manifest.Ref
	record record
	// marks tie the hooks to the row, so that a later teardown finds what a failure has left.
	marks map[string]string
}

// ReadUninstall returns nil unless the record at ref has delete hooks, and the chart got as far as being applied.
func ReadUninstall(ctx context.Context, client *cluster.Client, ref manifest.Ref) (*Uninstall, error) {
	stored, marks, err := readRecord(ctx, client, ref)
	if stored == nil || len(stored.DeleteHooks) == 0 || slices.Contains(stored.Due, PreInstall) && !stored.Refresh {
		return nil, err
	}
	return &Uninstall{ref, *stored, marks}, nil
}

// Workloads returns those that have to go for the hooks to run.
func (u *Uninstall) Workloads() []manifest.Ref {
	return slices.Concat(u.record.Workloads, u.record.Resources)
}

func (u *Uninstall) batch(event Event) batch {
	b := batch{events: []Event{event}, run: u.record.Run, namespace: u.record.Namespace, leaving: true}
	if event == PostDelete || !u.record.Deleting {
		b.hooks = at(u.record.DeleteHooks, b.events)
	}
	return b
}

// Pre runs the pre-delete hooks, unless they have succeeded already.
func (u *Uninstall) Pre(ctx context.Context, r Runner) error {
	if u.record.Deleting {
		return nil
	}
	r.Marks = u.marks
	return r.run(ctx, u.batch(PreDelete), func() error {
		u.record.Deleting = true
		return r.save(ctx, &u.record, u.ref)
	})
}

// Post runs the post-delete hooks, and then deletes what any delete hook has left.
func (u *Uninstall) Post(ctx context.Context, r Runner) error {
	r.Marks = u.marks
	if err := r.run(ctx, u.batch(PostDelete), func() error { return nil }); err != nil {
		return err
	}
	for _, hook := range u.record.DeleteHooks {
		if hook.Overrides.Awaited() {
			continue
		}
		r.Log("keeping the delete hooks, since " + hook.Ref().String() + " is not awaited and may still be running")
		return nil
	}
	r.deleteAll(ctx, u.record.DeleteHooks, u.record.Namespace, u.record.Run)
	return nil
}

// Preview names the hooks of one event that would run.
func (u *Uninstall) Preview(ctx context.Context, r Runner, event Event) []string {
	return r.names(ctx, u.batch(event))
}
