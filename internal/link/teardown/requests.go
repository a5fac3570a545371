package teardown

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/link/apply"
)

const parallelRequests = 8

// each tries every item, whatever becomes of the others.
func each[T any](ctx context.Context, items []T, do func(context.Context, *T) error) error {
	var group errgroup.Group
	group.SetLimit(parallelRequests)
	errs := make([]error, len(items))
	for i := range items {
		group.Go(func() error {
			errs[i] = do(ctx, &items[i])
			return nil
		})
	}
	_ = group.Wait()
	errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil })
	return errors.Join(errs[:min(len(errs), 5)]...)
}

// retry repeats a request for a few seconds while the server is busy or away.
func retry(ctx context.Context, request func() error) error {
	for failures := 0; ; failures++ {
		err := request()
		if err == nil || apierrors.IsNotFound(err) || apierrors.IsConflict(err) || !apply.Classify(err).Retryable ||
			failures == 6 || !cluster.Pause(ctx, cluster.Backoff(failures, 50*time.Millisecond, 2*time.Second)) {
			return err
		}
	}
}
