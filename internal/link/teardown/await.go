package teardown

import (
	"context"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/link/teardown/plan"
)

// mentionAfter keeps objects that go at once out of the log.
const mentionAfter = time.Second

// remaining is an object that is not known to be gone.
type remaining struct {
	plan.Object
	resource   cluster.Resource
	finalizers []string
	err        error
}

func (r remaining) query() cluster.Query {
	return cluster.Query{Resource: r.resource, Namespace: r.Ref.Namespace, MetadataOnly: true}
}

func (r remaining) cause() string {
	switch {
	case r.err != nil:
		return r.err.Error()
	case len(r.finalizers) == 0:
		return "it still exists"
	}
	return "held by finalizer " + strings.Join(r.finalizers, ", ")
}

// await watches the objects until all are gone.
func (p *pass) await(ctx context.Context, objects []plan.Object) error {
	var awaited []remaining
	names := map[cluster.Query][]string{}
	for _, object := range objects {
		kind, err := p.resolve(ctx, object.Ref.GroupKind())
		if kinds.Absent(err) {
			continue
		}
		if err != nil {
			return err
		}
		one := remaining{Object: object, resource: kind.Resource}
		awaited = append(awaited, one)
		names[one.query()] = append(names[one.query()], object.Ref.Name)
	}

	watching, stop := context.WithCancel(ctx)
	defer stop()
	if p.Timeout > 0 {
		defer time.AfterFunc(p.Timeout, stop).Stop()
	}
	changed := cluster.NewSignal()
	mentionAt := time.Now().Add(mentionAfter)
	defer time.AfterFunc(mentionAfter, changed.Notify).Stop()
	caches := map[cluster.Query]*cluster.NamedCache[cluster.Meta]{}
	for query := range names {
		keep := func(item cluster.Item) (cluster.Meta, bool) { return item.Meta, !item.Gone }
		caches[query] = cluster.WatchNamed(watching, p.Client, query, names[query], keep, changed.Notify)
	}

	for mentioned := false; ; {
		var left []remaining
		for _, one := range awaited {
			seen := caches[one.query()].Get(one.Ref.Name)
			kindGone := apierrors.IsNotFound(seen.Err)
			if !kindGone && (seen.Err != nil || seen.Found && seen.Item.UID == one.Meta.UID) {
				one.finalizers, one.err = seen.Item.Finalizers, seen.Err
				left = append(left, one)
			}
		}
		if len(left) == 0 {
			return nil
		}
		if !mentioned && !time.Now().Before(mentionAt) {
			mentioned = true
			for _, one := range left {
				p.logf("waiting for %s: %s", one.Ref, one.cause())
			}
		}
		if !changed.Wait(watching) {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			return p.stuck(ctx, left)
		}
	}
}
