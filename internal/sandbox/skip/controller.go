// Package skip keeps the API server from depending on Services whose pods are simulated. It
// skips their admission webhooks, with a warning, and answers for their APIServices.
package skip

import (
	"context"
	"crypto/tls"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/retry"
	"k8s.io/client-go/util/workqueue"

	"github.com/crdlink/crdlink/internal/kube/hostroute"
)

const fieldManager = "crdlink-sandbox"

var (
	mutatingWebhooks   = admissionregistrationv1.SchemeGroupVersion.WithResource("mutatingwebhookconfigurations")
	validatingWebhooks = admissionregistrationv1.SchemeGroupVersion.WithResource("validatingwebhookconfigurations")
	apiServices        = schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"}
	services           = corev1.SchemeGroupVersion.WithResource("services")
	// hostRoutes are the ConfigMaps that have hostroute.Label.
	hostRoutes = corev1.SchemeGroupVersion.WithResource("configmaps")
)

// Options are what a Controller needs from the sandbox.
type Options struct {
	Client dynamic.Interface
	// Listener is the loopback port on which the API server gets its answers.
	Listener net.Listener
	// Certificate issues a serving certificate for loopback and a DNS name, which may be empty.
	Certificate func(name string) (tls.Certificate, error)
	// CA verifies those certificates. It is PEM.
	CA []byte
	// LeadsToProcess finds the Services that are answered on this machine, and so are not simulated.
	LeadsToProcess func(ctx context.Context, service *corev1.Service, port int32) (bool, error)
	Log            logr.Logger
}

// Controller follows webhook configurations, APIServices and the Services that they name.
type Controller struct {
	opts  Options
	queue workqueue.TypedRateLimitingInterface[objectKey]
	// reconciling is a lock that can be awaited with a deadline.
	reconciling chan struct{}
	// writing is the object that the holder of that lock is writing.
	writing atomic.Pointer[objectKey]
	// references holds the Services that each object names.
	references serviceIndex
	// answered holds the Service of each APIService that the sandbox answers for.
	answered serviceIndex
}

// objectKey names a webhook configuration or an APIService.
type objectKey struct {
	resource schema.GroupVersionResource
	name     string
}

// New returns a controller that makes no request until it is run or told of a write.
func New(opts Options) *Controller {
	return &Controller{
		opts:        opts,
		queue:       workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[objectKey](5*time.Millisecond, 10*time.Second)),
		reconciling: make(chan struct{}, 1),
	}
}

// Run watches and reconciles until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	ctx = logr.NewContext(ctx, c.opts.Log)
	var informers sync.WaitGroup
	defer informers.Wait()
	for _, resource := range []schema.GroupVersionResource{mutatingWebhooks, validatingWebhooks, apiServices, services, hostRoutes} {
		informers.Go(func() { c.informer(resource).RunWithContext(ctx) })
	}
	context.AfterFunc(ctx, c.queue.ShutDown)
	for {
		key, shutDown := c.queue.Get()
		if shutDown {
			return
		}
		c.process(ctx, key)
		c.queue.Done(key)
	}
}

func (c *Controller) informer(resource schema.GroupVersionResource) cache.Controller {
	client := c.opts.Client.Resource(resource)
	selector := ""
	if resource == hostRoutes {
		selector = hostroute.Label
	}
	changed := func(item any) {
		if missed, ok := item.(cache.DeletedFinalStateUnknown); ok {
			item = missed.Obj
		}
		if obj, ok := item.(*unstructured.Unstructured); ok {
			c.enqueue(resource, obj)
		}
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ObjectType: &unstructured.Unstructured{},
		ListerWatcher: &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
				opts.LabelSelector = selector
				return client.List(ctx, opts)
			},
			WatchFuncWithContext: func(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
				opts.LabelSelector = selector
				return client.Watch(ctx, opts)
			},
		},
		Handler: cache.ResourceEventHandlerFuncs{AddFunc: changed, DeleteFunc: changed, UpdateFunc: func(_, item any) { changed(item) }},
	})
	return informer
}

func (c *Controller) enqueue(resource schema.GroupVersionResource, obj *unstructured.Unstructured) {
	switch resource {
	case services:
		for _, key := range c.references.naming(types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}) {
			c.queue.Add(key)
		}
	case hostRoutes:
		for _, key := range c.references.inNamespace(obj.GetNamespace()) {
			c.queue.Add(key)
		}
	case apiServices:
		// Every API group has a local APIService, and those need nothing.
		_, remote := serviceAt(obj.Object, "spec")
		if remote || obj.GetAnnotations()[noteAnnotation] != "" {
			c.queue.Add(objectKey{resource, obj.GetName()})
		}
	default:
		c.queue.Add(objectKey{resource, originalName(obj)})
	}
}

// process reconciles one object, and has it tried again if that fails.
func (c *Controller) process(ctx context.Context, key objectKey) {
	if err := c.reconcile(ctx, key); err != nil {
		c.opts.Log.Error(err, "Could not reconcile, will try again", "resource", key.resource.Resource, "name", key.name)
		c.queue.AddRateLimited(key)
		return
	}
	c.queue.Forget(key)
}

// reconcile reads from the API server, since it may run before any watch has seen the write that it follows.
func (c *Controller) reconcile(ctx context.Context, key objectKey) error {
	select {
	case c.reconciling <- struct{}{}:
		defer func() { <-c.reconciling }()
	case <-ctx.Done():
		return ctx.Err()
	}
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		if key.resource == apiServices {
			return c.reconcileAPIService(ctx, key)
		}
		return c.reconcileWebhooks(ctx, key)
	})
}

// get returns nil for an object that does not exist.
func (c *Controller) get(ctx context.Context, resource schema.GroupVersionResource, namespace, name string) (*unstructured.Unstructured, error) {
	obj, err := c.opts.Client.Resource(resource).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return obj, err
}
