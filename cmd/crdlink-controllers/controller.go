package main

import (
	"context"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// controller is one choice of --controllers. Each has a file of its own and a line in main.
type controller interface {
	addFlags(flags *pflag.FlagSet)
	// prepare checks the flags and reads files, before the cluster is contacted.
	prepare(log logr.Logger) error
	addToScheme(scheme *runtime.Scheme) error
	// crds names, as plural.group, the CRDs that must be established before start is called.
	crds() []string
	// start adds the controller to a running manager, or runs it until ctx ends. It calls ready once the controller
	// has seen the objects that it works on. An error ends the program.
	start(ctx context.Context, mgr manager.Manager, ready func()) error
}

var definitions = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

// awaitCRD watches a CRD until it is established, and says so if that means waiting.
func awaitCRD(ctx context.Context, config *rest.Config, name string) error {
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	crds, named := client.Resource(definitions), "metadata.name="+name
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.FieldSelector = named
			return crds.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.FieldSelector = named
			return crds.Watch(ctx, options)
		},
	}
	already := func(store cache.Store) (bool, error) {
		found := slices.ContainsFunc(store.List(), established)
		if !found {
			logr.FromContextOrDiscard(ctx).Info("Waiting for a CRD; outside Tilt, install it with `kubectl apply --server-side -k config/crd`", "crd", name)
		}
		return found, nil
	}
	_, err = watchtools.UntilWithSync(ctx, source, &unstructured.Unstructured{}, already, func(event watch.Event) (bool, error) {
		return event.Type != watch.Deleted && established(event.Object), nil
	})
	if err != nil {
		return err
	}
	return awaitDiscovery(ctx, config, name)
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

func established(crd any) bool {
	conditions, _, _ := unstructured.NestedSlice(crd.(*unstructured.Unstructured).Object, "status", "conditions")
	return slices.ContainsFunc(conditions, func(item any) bool {
		condition, _ := item.(map[string]any)
		return condition["type"] == "Established" && condition["status"] == "True"
	})
}
