package autoscale

import (
	"cmp"
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/crdlink/crdlink/controllers/internal/reconciling"
	"github.com/crdlink/crdlink/controllers/runners/internal/plan"
)

// targetRef names a pool. A RunnerDeployment and a RunnerSet may have the same name.
type targetRef struct {
	client.ObjectKey
	kind string
}

func targetOf(hra *autoscaler) targetRef {
	ref := hra.Spec.ScaleTargetRef
	return targetRef{client.ObjectKey{Namespace: hra.Namespace, Name: ref.Name}, cmp.Or(ref.Kind, plan.DeploymentKind)}
}

// checkKind repeats the CRD's rule, which an autoscaler stored under another CRD has not met.
func (t targetRef) checkKind() error {
	if t.kind != plan.DeploymentKind && t.kind != plan.RunnerSetKind {
		return fmt.Errorf("spec.scaleTargetRef.kind: %q is neither %s nor %s", t.kind, plan.DeploymentKind, plan.RunnerSetKind)
	}
	return nil
}

// targets reads pools.
type targets struct {
	cache, live  client.Reader
	runnerSets   reconciling.Gate
	commonLabels []string
}

func newTargets(c cluster.Cluster, o Options) targets {
	return targets{cache: c.GetClient(), live: c.GetAPIReader(), runnerSets: o.RunnerSets, commonLabels: o.CommonLabels}
}

// current returns nil for a pool that does not exist, or is being deleted.
func (t targets) current(ctx context.Context, ref targetRef) (*plan.Pool, error) {
	return t.get(ctx, t.live, ref)
}

// cached is current, but may share memory with the cache.
func (t targets) cached(ctx context.Context, ref targetRef) (*plan.Pool, error) {
	if ref.kind == plan.RunnerSetKind && !t.runnerSets.IsOpen() {
		return t.current(ctx, ref)
	}
	return t.get(ctx, t.cache, ref, client.UnsafeDisableDeepCopy)
}

func (t targets) get(ctx context.Context, from client.Reader, ref targetRef, options ...client.GetOption) (*plan.Pool, error) {
	object := plan.EmptyPool(ref.kind)
	if err := from.Get(ctx, ref.ObjectKey, object, options...); apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading %s %s: %w", ref.kind, ref.ObjectKey, err)
	}
	if object.GetDeletionTimestamp() != nil {
		return nil, nil
	}
	return new(plan.PoolOf(object, t.commonLabels)), nil
}
