// Package reconciling joins a controller's reconcilers to the manager that it shares with others.
package reconciling

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

const (
	workers = 8
	// OwnerIndex finds objects by the UID of their controller.
	OwnerIndex = "controller"
	// maxRetryDelay is short, since somebody is usually watching a row for their fix to take.
	maxRetryDelay = 10 * time.Second
)

// StartCache gives a controller a cache of its own, which can leave out others' objects, and returns once that has listed kinds.
// Reads wait for the writes in flight, so that a lagging cache cannot make a reconciler repeat one.
func StartCache(ctx context.Context, mgr manager.Manager, options cache.Options, kinds ...client.Object) (cluster.Cluster, error) {
	config := rest.CopyConfig(mgr.GetConfig())
	// The API server repeats a warning, such as one about a finalizer's name, for every object.
	config.WarningHandlerWithContext = ctrllog.NewKubeAPIWarningLogger(ctrllog.KubeAPIWarningLoggerOptions{Deduplicate: true})
	c, err := cluster.New(config, func(o *cluster.Options) {
		o.Scheme = mgr.GetScheme()
		o.HTTPClient = mgr.GetHTTPClient()
		o.Logger = mgr.GetLogger()
		o.Cache = options
		o.Cache.DefaultTransform = cache.TransformStripManagedFields()
		o.Client.Cache = &client.CacheOptions{EnableReadYourWritesConsistency: new(true)}
	})
	if err != nil {
		return nil, err
	}
	for _, kind := range kinds {
		if err := c.GetFieldIndexer().IndexField(ctx, kind, OwnerIndex, controllerUID); err != nil {
			return nil, err
		}
	}
	if err := mgr.Add(c); err != nil {
		return nil, err
	}
	if !c.GetCache().WaitForCacheSync(ctx) {
		return nil, ctx.Err()
	}
	return c, nil
}

// LiveClient has no cache. It alone may write what the cache does not hold, since the cluster's own would wait to see that there.
func LiveClient(c cluster.Cluster) (client.Client, error) {
	return client.New(c.GetConfig(), client.Options{Scheme: c.GetScheme(), Mapper: c.GetRESTMapper(), HTTPClient: c.GetHTTPClient()})
}

func controllerUID(object client.Object) []string {
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
		return []string{string(owner.UID)}
	}
	return nil
}

// Add runs a reconciler on the requests from sources. It logs to the logger in ctx.
func Add(ctx context.Context, mgr manager.Manager, name string, r reconcile.Reconciler, sources ...source.Source) error {
	log := logr.FromContextOrDiscard(ctx)
	c, err := controller.New(name, mgr, controller.Options{
		Reconciler: reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
			result, err := r.Reconcile(logr.NewContext(ctx, log.WithValues(name, klog.KRef(request.Namespace, request.Name).String())), request)
			switch {
			case errors.Is(ctx.Err(), context.Canceled):
				return reconcile.Result{}, nil
			case apierrors.IsConflict(err): // a lost race is a reason to look again, and no error
				return reconcile.Result{RequeueAfter: 100 * time.Millisecond}, nil
			case err != nil:
				return reconcile.Result{}, err
			}
			return result, nil
		}),
		MaxConcurrentReconciles: workers,
		ReconciliationTimeout:   5 * time.Minute,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](50*time.Millisecond, maxRetryDelay),
	})
	if err != nil {
		return err
	}
	for _, s := range sources {
		err = errors.Join(err, c.Watch(s))
	}
	return err
}

// Malformed reports whether the API server refused an object for its own fields, which no retry can cure.
// An admission policy, which may change, says Invalid too, but names no field.
func Malformed(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && apierrors.IsInvalid(err) && status.ErrStatus.Details != nil &&
		slices.ContainsFunc(status.ErrStatus.Details.Causes, func(cause metav1.StatusCause) bool { return cause.Field != "" })
}

// PatchFrom fails with a conflict if the object has changed since before was read.
func PatchFrom(before client.Object) client.Patch {
	return client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
}
