package main

import (
	"context"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/crdlink/crdlink/internal/cluster"
	"github.com/crdlink/crdlink/internal/kinds"
)

// controller is one choice of --controllers. Each has a file of its own and a line in main.
type controller interface {
	addFlags(flags *pflag.FlagSet)
	// prepare checks the flags and reads files, before the cluster is contacted.
	prepare(log logr.Logger) error
	addToScheme(scheme *runtime.Scheme) error
	// kinds are the custom kinds that must be served before start is called.
	kinds() []schema.GroupVersionKind
	// start adds the controller to a running manager, or runs it until ctx ends. It calls ready once the controller
	// has seen the objects that it works on. An error ends the program.
	start(ctx context.Context, mgr manager.Manager, ready func()) error
}

// awaitKinds watches CRDs until the cluster serves every wanted kind, and says what it waits for.
func awaitKinds(ctx context.Context, config *rest.Config, wanted []schema.GroupVersionKind) error {
	if len(wanted) == 0 {
		return nil
	}
	client, err := cluster.New(config, "")
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	changed := make(chan struct{}, 1)
	catalog := kinds.NewCatalog(ctx, client, func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	})
	for _, kind := range wanted {
		name, said := kinds.Of(kind), ""
		for {
			_, err := catalog.Resolve(ctx, name)
			if err == nil {
				break
			}
			if err.Error() != said && ctx.Err() == nil {
				said = err.Error()
				logr.FromContextOrDiscard(ctx).Info("Waiting for a CRD; `kubectl apply --server-side -k config/crd` installs it", "kind", name.String(), "cause", said)
			}
			select {
			case <-changed:
			case <-retryUnlessAbsent(err):
			case <-ctx.Done():
				return fmt.Errorf("waiting for %s: %w", name, ctx.Err())
			}
		}
	}
	return nil
}

// retryUnlessAbsent fires after a failed request, which no watch event need follow.
func retryUnlessAbsent(err error) <-chan time.Time {
	if kinds.Absent(err) {
		return nil
	}
	return time.After(time.Second)
}
