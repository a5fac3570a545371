package reconciling

import (
	"context"
	"fmt"

	"github.com/go-logr/logr"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// Gate holds back the watches of kinds that a controller can do without, until the cache has listed them.
// A watch that is started for a missing CRD or right would end the program.
type Gate struct{ open chan struct{} }

// NewGate returns a closed gate.
func NewGate() Gate { return Gate{make(chan struct{})} }

// IsOpen reports whether the kinds can be read from the cache.
func (g Gate) IsOpen() bool {
	select {
	case <-g.open:
		return true
	default:
		return false
	}
}

// OpenWhenListed returns at once. In the background it calls served, if that is set, and then has the cache list kinds.
func (g Gate) OpenWhenListed(ctx context.Context, mgr manager.Manager, c cluster.Cluster, served func(context.Context) error, kinds ...client.Object) error {
	log := logr.FromContextOrDiscard(ctx)
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		err := g.list(logr.NewContext(ctx, log), c, served, kinds)
		if ctx.Err() != nil {
			return nil //nolint:nilerr // a stop is no error
		}
		return err
	}))
}

func (g Gate) list(ctx context.Context, c cluster.Cluster, served func(context.Context) error, kinds []client.Object) error {
	if served != nil {
		if err := served(ctx); err != nil {
			return err
		}
	}
	for _, kind := range kinds {
		// On a cache that has started, this returns once the kind has been listed.
		if _, err := c.GetCache().GetInformer(ctx, kind); err != nil {
			return fmt.Errorf("watching %T: %w", kind, err)
		}
		if err := c.GetFieldIndexer().IndexField(ctx, kind, OwnerIndex, controllerUID); err != nil {
			return fmt.Errorf("watching %T: %w", kind, err)
		}
	}
	close(g.open)
	return nil
}

// Source starts another once the gate is open.
func (g Gate) Source(held source.Source) source.Source {
	return source.Func(func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		go func() {
			select {
			case <-ctx.Done():
			case <-g.open:
				if err := held.Start(ctx, queue); err != nil {
					logr.FromContextOrDiscard(ctx).Error(err, "Failed to start a watch")
				}
			}
		}()
		return nil
	})
}
