package hooks

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/overrides"
	"github.com/crdlink/crdlink/internal/link/readiness"
)

// judge takes a Job or a Pod for ready once it has ended well, unless the user has said what ready means.
func (x *execution) judge(live *unstructured.Unstructured) readiness.Result {
	judges := overrides.Judges{Row: readiness.Settings{ReadyName: "`ready`", FailedName: "`failed`"}}
	judge, err := judges.For(x.hook.Overrides, true)
	if err != nil {
		return readiness.Result{Verdict: readiness.Failed, Message: err.Error()}
	}
	ended := live.DeepCopy()
	ended.SetDeletionTimestamp(nil)
	result := judge.Object(ended, nil)
	if x.hook.Ref().GroupKind() != manifest.PodKind || x.hook.Overrides.Ready != nil || result.Verdict == readiness.Failed {
		return result
	}
	// How often a container may crash is for the pod's restart policy to say.
	if phase, _, _ := unstructured.NestedString(live.Object, "status", "phase"); phase != string(corev1.PodSucceeded) {
		result.Verdict = readiness.Waiting
	}
	return result
}

// await returns once the Job or Pod has ended. If it has failed, the error is a Status.
func (x *execution) await(ctx context.Context) error {
	created, err := x.created.Object(x.target.Resource)
	if err != nil {
		return err
	}
	x.status.Ref = x.target.Ref
	x.status.UID = x.created.UID
	logs := followLogs(ctx, x.Client, podsOf(created), x.Log, x.changed.Notify)
	for {
		result := x.result(created)
		switch result.Verdict {
		case readiness.Ready:
			logs.finish(ctx)
			x.Log(x.status.Subject + ": " + result.Message)
			return nil
		case readiness.Failed:
			return x.status.with(readiness.Failed, result.Message+logs.finish(ctx))
		}
		if stuck := logs.update(ctx); stuck != "" {
			result = readiness.Result{Verdict: readiness.Failing, Message: stuck}
		}
		x.Report(x.status.with(result.Verdict, result.Message))
		if !x.changed.Wait(ctx) {
			return ctx.Err()
		}
	}
}

func (x *execution) result(created *unstructured.Unstructured) readiness.Result {
	seen := x.watched.Get(x.target.Ref.Namespace, x.target.Ref.Name)
	deleted := readiness.Result{Verdict: readiness.Failed, Message: "something deleted it before it had ended"}
	switch {
	case seen.Err != nil:
		return readiness.Result{Verdict: readiness.Waiting, Message: "cannot read it: " + seen.Err.Error()}
	case cluster.Older(seen.Version, x.created.ResourceVersion):
		return x.judge(created)
	case !seen.Found || seen.Item.UID != x.created.UID:
		return deleted
	}
	live, err := seen.Item.Object(x.target.Resource)
	if err != nil {
		return readiness.Result{Verdict: readiness.Unknown, Message: err.Error()}
	}
	result := x.judge(live)
	if seen.Item.Gone && result.Verdict != readiness.Ready && result.Verdict != readiness.Failed {
		return deleted
	}
	return result
}

// podsOf selects a Pod itself, or the pods of a Job.
func podsOf(live *unstructured.Unstructured) cluster.Query {
	query := cluster.Query{Resource: cluster.Pods, Namespace: live.GetNamespace()}
	if live.GetKind() == manifest.PodKind.Kind {
		query.Fields = cluster.Named(live.GetName())
		return query
	}
	selector, _, _ := unstructured.NestedStringMap(live.Object, "spec", "selector", "matchLabels")
	query.Labels = cmp.Or(labels.Set(selector).String(), "job-name="+live.GetName())
	return query
}
