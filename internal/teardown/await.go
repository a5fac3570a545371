package teardown

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdlink/crdlink/internal/cluster"
)

// mentionAfter keeps objects that go at once out of the log.
const mentionAfter = time.Second

// ErrStuck marks the error for objects that outlasted the plan's patience.
var ErrStuck = errors.New("teardown is stuck")

// await watches the targets until all are gone.
func (r *run) await(ctx context.Context, targets []target) error {
	watching, stop := context.WithCancel(ctx)
	defer stop()
	if r.Patience > 0 {
		defer time.AfterFunc(r.Patience, stop).Stop()
	}
	changed := cluster.NewSignal()
	mentionAt := time.Now().Add(mentionAfter)
	defer time.AfterFunc(mentionAfter, changed.Ring).Stop()

	names := map[cluster.Query][]string{}
	for _, t := range targets {
		names[t.query()] = append(names[t.query()], t.ref.Name)
	}
	mirrors := map[cluster.Query]*cluster.NamedMirror[cluster.Meta]{}
	for query := range names {
		keep := func(item cluster.Item) (cluster.Meta, bool) { return item.Meta, !item.Gone }
		mirrors[query] = cluster.WatchNamed(watching, r.client, query, names[query], keep, changed.Ring)
	}

	for mentioned := false; ; {
		var holdouts []holdout
		for _, t := range targets {
			seen := mirrors[t.query()].Get(t.ref.Name)
			kindGone := apierrors.IsNotFound(seen.Err)
			if !kindGone && (seen.Err != nil || seen.Found && seen.Item.UID == t.live.UID) {
				holdouts = append(holdouts, holdout{t, seen.Item.Finalizers, seen.Err})
			}
		}
		if len(holdouts) == 0 {
			return nil
		}
		if !mentioned && !time.Now().Before(mentionAt) {
			mentioned = true
			for _, h := range holdouts {
				r.logf("waiting for %s: %s", h.ref, h.cause())
			}
		}
		if !changed.Wait(watching) {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			return r.stuck(ctx, holdouts)
		}
	}
}

func (t target) query() cluster.Query {
	return cluster.Query{Resource: t.resource, Namespace: t.ref.Namespace, MetadataOnly: true}
}

// holdout is a target that is not known to be gone.
type holdout struct {
	target
	finalizers []string
	err        error
}

func (h holdout) cause() string {
	switch {
	case h.err != nil:
		return h.err.Error()
	case len(h.finalizers) == 0:
		return "it still exists"
	}
	return "held by finalizer " + strings.Join(h.finalizers, ", ")
}

// operatorsWord is what an object's Ready condition says against it, which is often why its finalizer waits.
func (r *run) operatorsWord(ctx context.Context, t target) string {
	var object struct {
		Status struct{ Conditions []metav1.Condition }
	}
	_ = r.client.Get(ctx, t.resource, t.ref.Namespace, t.ref.Name, &object) // it is only a hint
	if ready := meta.FindStatusCondition(object.Status.Conditions, "Ready"); ready != nil && ready.Status != metav1.ConditionTrue && ready.Message != "" {
		return fmt.Sprintf("; its status says %.300q", ready.Message)
	}
	return ""
}

func (r *run) stuck(ctx context.Context, holdouts []holdout) error {
	var text strings.Builder
	for _, h := range holdouts {
		fmt.Fprintf(&text, "\n  %s: %s%s", h.ref, h.cause(), r.operatorsWord(ctx, h.target))
	}
	text.WriteString("\nNothing more was deleted. Run this again to wait longer; if nothing moves, make sure that the operator is running, and read its log.")
	for _, h := range holdouts {
		if h.err != nil || !needsOperator(h.finalizers) {
			continue
		}
		address := strings.TrimSuffix(h.resource.Plural+"."+h.ref.Group, ".") + " " + h.ref.Name
		if h.ref.Namespace != "" {
			address += " -n " + h.ref.Namespace
		}
		fmt.Fprintf(&text, "\nTo give up on what the finalizer would clean up:\n  kubectl patch %s --type=merge -p '{\"metadata\":{\"finalizers\":null}}'", address)
		break
	}
	return fmt.Errorf("%w after %s:%s", ErrStuck, r.Patience, text.String())
}
