package row

import (
	"context"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/link/readiness"
)

// deletionGrace lets the deletion of a CRD show before that of its objects is blamed on a person.
const deletionGrace = time.Second

// watchKey holds the whole kind, so that a changed CRD starts a new watch, judged by its new contract.
type watchKey struct {
	kind      kinds.Kind
	namespace string
}

type watch struct {
	*cluster.NamedCache[sighting]
	names int
	// restarts is the cache's count as of the last pass.
	restarts int
}

func (o *object) watchKey() watchKey {
	kind := o.kind
	if kind.CRD != "" {
		kind.Status = nil // read anew with each status write of the CRD, but fixed by its generation
	}
	return watchKey{kind, o.ref.Namespace}
}

func (r *Row) updateWatches(ctx context.Context) {
	names, judgedAs := map[watchKey][]string{}, map[watchKey]kinds.Kind{}
	for _, o := range r.objects {
		if o.kindProblem == nil {
			key := o.watchKey()
			names[key], judgedAs[key] = append(names[key], o.ref.Name), o.kind
		}
	}
	for key, running := range r.watches {
		if running.names != len(names[key]) {
			running.Stop()
			delete(r.watches, key)
		}
	}
	for key, kind := range judgedAs {
		if r.watches[key] == nil {
			query := cluster.Query{Resource: kind.Resource, Namespace: key.namespace}
			summarise := func(item cluster.Item) (sighting, bool) { return r.sight(kind, item), true }
			cache := cluster.WatchNamed(ctx, r.client, query, names[key], summarise, r.changed.Notify)
			r.watches[key] = &watch{NamedCache: cache, names: len(names[key])}
		}
	}
}

func (r *Row) judgeObject(o *object, now time.Time) Item {
	item := Item{Subject: o.ref.String(), Ref: o.ref, APIVersion: strings.TrimPrefix(o.name.Group+"/"+o.name.Version, "/")}
	if problem := o.kindProblem; problem != nil {
		if item.Transient = problem.Transient; problem.Verdict == readiness.Failed && o.origin.Source != "" {
			return item.with(problem.Verdict, o.origin.String()+": "+problem.Message)
		}
		return item.with(problem.Verdict, problem.Message)
	}
	if item.APIVersion = o.kind.GroupVersion().String(); o.unapplied() {
		return r.whyUnapplied(o, item)
	}

	seen := r.watches[o.watchKey()].Get(o.ref.Name)
	exists := seen.Found && !seen.Item.gone
	switch {
	case apierrors.IsNotFound(seen.Err):
		r.catalog.Forget(o.ref.Group)
		return item.with(readiness.Waiting, "its kind is no longer served")
	case seen.Err != nil:
		return item.unreadable(seen.Err)
	case o.applied != nil && o.applied.newerThan(seen):
		return item.briefly("applied")
	case o.applied != nil && o.applied.deleting:
		// What was applied is a remnant of an earlier deletion.
		if !exists || seen.Item.uid != o.applied.uid {
			o.applied = nil
			r.changed.Notify()
			return item.briefly(notApplied)
		}
		return item.with(readiness.Waiting, "an earlier deletion is under way, after which it is applied again"+seen.Item.heldBy())
	}
	if seen.Found {
		o.history.observe(seen.Item, now)
	}
	if last := o.history.last; exists || last.expendable {
		result, recheck := o.history.result(now, r.Observe)
		if !recheck.IsZero() {
			r.wakeAt(recheck)
		}
		item.UID = last.uid
		return item.with(result.Verdict, result.Message)
	}
	return r.judgeAbsent(o, item, now)
}

func (r *Row) judgeAbsent(o *object, item Item, now time.Time) Item {
	if o.request == nil {
		return item.with(readiness.Waiting, "does not exist")
	}
	if o.history.missedAt.IsZero() {
		o.history.missedAt = now
	}
	if blameAt := o.history.missedAt.Add(deletionGrace); now.Before(blameAt) {
		r.catalog.Forget(o.ref.Group)
		r.wakeAt(blameAt)
		return item.briefly("deleted")
	}
	return item.with(readiness.Failed, "something deleted it; refresh the row to apply it again")
}

// newerThan reports whether a watch has yet to see what was applied.
func (a *application) newerThan(seen cluster.Lookup[sighting]) bool {
	return cluster.Older(seen.Version, a.version) || seen.Found && seen.Item.uid == a.uid && seen.Item.generation < a.generation
}
