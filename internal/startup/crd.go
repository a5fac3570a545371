// Package startup has what a controller waits for before it runs: its CRDs, and its Lease.
package startup

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/crdlink/crdlink/internal/kube/cluster"
)

// AwaitCRD returns once the resource of a CRD can be used.
func AwaitCRD(ctx context.Context, config *rest.Config, name string) error {
	if err := awaitEstablished(ctx, config, name); err != nil {
		return err
	}
	return awaitDiscovery(ctx, config, name)
}

// awaitEstablished watches a CRD until it is established, and says so if that means waiting.
func awaitEstablished(ctx context.Context, config *rest.Config, name string) error {
	client, err := cluster.New(config, "")
	if err != nil {
		return err
	}
	changed := cluster.NewSignal()
	summarise := func(crd cluster.Item) (bool, bool) { return established(crd), !crd.Gone }
	crds := cluster.Watch(ctx, client, cluster.Query{Resource: cluster.CRDs, Fields: cluster.Named(name)}, summarise, changed.Notify)
	defer crds.Stop()

	log := logr.FromContextOrDiscard(ctx)
	announced, failure := false, ""
	for changed.Wait(ctx) {
		crd := crds.Get("", name)
		switch {
		case crd.Item:
			return nil
		case errors.Is(crd.Err, cluster.ErrSyncing):
		case crd.Err != nil && crd.Err.Error() != failure:
			failure = crd.Err.Error()
			log.Error(crd.Err, "Failed to watch a CRD; trying again", "crd", name)
		case crd.Err == nil && !announced:
			announced = true
			log.Info("Waiting for a CRD; outside Tilt, install it with `kubectl apply --server-side -k config/crd`", "crd", name)
		}
	}
	return ctx.Err()
}

func established(crd cluster.Item) bool {
	return slices.ContainsFunc(gjson.GetBytes(crd.Raw, "status.conditions").Array(), func(condition gjson.Result) bool {
		return condition.Get("type").Str == "Established" && condition.Get("status").Str == "True"
	})
}

// awaitDiscovery bridges the moment by which discovery, which cannot be watched, lags behind a CRD's status.
func awaitDiscovery(ctx context.Context, config *rest.Config, name string) error {
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	return wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(context.Context) (bool, error) {
		_, lists, _ := client.ServerGroupsAndResources() // other groups may be failing
		served, _ := discovery.GroupVersionResources(lists)
		for resource := range served {
			if resource.GroupResource().String() == name {
				return true, nil
			}
		}
		return false, nil
	})
}
