package row

import (
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/link/readiness"
)

const (
	notApplied = "not applied yet"
	notAwaited = "not awaited"
	// deletionGrace lets the deletion of a CRD show before that of its objects is blamed on a person.
	deletionGrace = time.Second
)

// objectVerdict is what a row makes of one object.
type objectVerdict struct {
	Item
	// recheck is when the verdict changes by itself, if it does.
	recheck time.Time
	// kindInDoubt is set on a sign that the object's kind may have gone.
	kindInDoubt bool
	doubt       readiness.Doubt
}

// judgeObject returns the object with its kind, history and verdict brought up to date.
func judgeObject(row *desired, o object, resolved resolution, now time.Time) object {
	o.setKind(row, resolved)
	var repeatAt time.Time
	if o.applied != nil {
		repeatAt = o.applied.repeatAt
	}
	if !repeatAt.IsZero() && !now.Before(repeatAt) {
		o.applied = nil
	}
	item := Item{Subject: o.ref.String(), Ref: o.ref, APIVersion: o.kind.GroupVersion().String()}
	switch {
	case !o.usable:
		item.APIVersion = strings.TrimPrefix(o.name.Group+"/"+o.name.Version, "/")
		o.verdict = objectVerdict{Item: o.whyUnusable(item, resolved.problem)}
	case o.unapplied():
		o.verdict = objectVerdict{Item: o.whyUnapplied(item)}
		// An object that is due is applied now, or else whatever holds it back will wake the row.
		if o.attempts.RetryAt.After(now) {
			o.verdict.recheck = o.attempts.RetryAt
		}
	default:
		o.verdict = o.judgeLive(row, item, now)
		if !o.awaited && (o.request == nil || o.progress().Applied) {
			item.UID = o.history.last.uid
			o.verdict.Item = item.with(readiness.Ready, notAwaited)
		}
		if o.onHost && o.verdict.Message == notAwaited {
			o.verdict.plain = true // its process has the line
		}
		if !repeatAt.IsZero() && (o.verdict.recheck.IsZero() || repeatAt.Before(o.verdict.recheck)) {
			o.verdict.recheck = repeatAt
		}
	}
	return o
}

func (o *object) setKind(row *desired, resolved resolution) {
	o.usable = resolved.usable()
	// Objects go with their CRD, and come back with it.
	if o.applied != nil && (resolved.absent || o.usable && o.applied.crd != resolved.kind.CRD) {
		o.applied = nil
	}
	if !o.usable {
		// Its watch may end, so what that showed counts again only once a watch has confirmed it.
		o.seen.Err = cluster.ErrSyncing
		return
	}
	// A CRD's scope is immutable, so this is another CRD, even to a user who cannot read its UID.
	if o.kind.Kind != "" && o.kind.Namespaced != resolved.kind.Namespaced {
		*o = object{declaration: o.declaration, usable: true, placed: o.placed}
	}
	if o.kind.CRD != "" && (o.kind.CRD != resolved.kind.CRD || o.kind.Generation != resolved.kind.Generation) {
		o.afterCRDChange()
	}
	known := o.settings != nil && o.kind.Resource == resolved.kind.Resource
	o.kind = resolved.kind
	o.ref = o.written
	o.ref.Group, o.ref.Kind = o.kind.Group, o.kind.Kind
	if !o.kind.Namespaced {
		o.ref.Namespace = ""
	}
	if !known {
		o.settings = row.settingsOf(o)
	}
}

func (o *object) whyUnusable(item, problem Item) Item {
	item.Transient = problem.Transient
	if problem.Verdict == readiness.Failed && o.origin.Source != "" {
		return item.with(problem.Verdict, o.origin.String()+": "+problem.Message)
	}
	return item.with(problem.Verdict, problem.Message)
}

func (o *object) whyUnapplied(item Item) Item {
	if o.attempts.Failure == nil {
		return item.with(readiness.Waiting, notApplied)
	}
	item.Transient = o.attempts.Count == 1
	return item.with(o.attempts.Verdict(o.origin))
}

func (o *object) judgeLive(row *desired, item Item, now time.Time) objectVerdict {
	seen := o.seen.Lookup
	if o.seen.key != o.watchKey() {
		seen = cluster.Lookup[observation]{Err: cluster.ErrSyncing}
	}
	exists := seen.Found && !seen.Item.gone
	switch {
	case apierrors.IsNotFound(seen.Err):
		return objectVerdict{Item: item.with(readiness.Waiting, "its kind is no longer served"), kindInDoubt: true}
	case seen.Err != nil:
		return objectVerdict{Item: item.unreadable(seen.Err)}
	case o.applied != nil && o.applied.newerThan(seen):
		return objectVerdict{Item: item.briefly("applied")}
	case o.applied != nil && o.applied.deleting:
		// What was applied is a remnant of an earlier deletion.
		if !exists || seen.Item.uid != o.applied.uid {
			o.applied = nil
			return objectVerdict{Item: item.briefly(notApplied), recheck: now}
		}
		return objectVerdict{Item: item.with(readiness.Waiting, "an earlier deletion is under way, after which it is applied again"+seen.Item.heldBy())}
	}
	if seen.Found {
		o.history.observe(seen.Item, now)
	}
	if !exists && !o.history.last.expendable {
		return o.judgeAbsent(row, item, now)
	}
	result, recheck := o.history.result(now, row.readOnly)
	item.UID = o.history.last.uid
	item.Transient = result.Brief
	item.plain = !result.Noted
	return objectVerdict{Item: item.with(result.Verdict, result.Message), recheck: recheck, doubt: result.Doubt}
}

func (o *object) judgeAbsent(row *desired, item Item, now time.Time) objectVerdict {
	if o.request == nil {
		return objectVerdict{Item: item.with(readiness.Waiting, "does not exist")}
	}
	if o.history.missedAt.IsZero() {
		o.history.missedAt = now
	}
	if blameAt := o.history.missedAt.Add(deletionGrace); now.Before(blameAt) {
		return objectVerdict{Item: item.briefly("deleted"), recheck: blameAt, kindInDoubt: true}
	}
	return objectVerdict{Item: item.with(readiness.Failed, "something deleted it; "+row.spec.names().Reapply)}
}

// newerThan reports whether a watch has yet to see what was applied.
func (a *application) newerThan(seen cluster.Lookup[observation]) bool {
	return cluster.Older(seen.Version, a.version) || seen.Found && seen.Item.uid == a.uid && seen.Item.generation < a.generation
}
