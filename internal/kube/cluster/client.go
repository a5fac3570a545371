// Package cluster is a small client for Kubernetes-style API servers. It leaves out client-go's
// typed clients and scheme, which would cost every row's process several MiB.
package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"path"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
)

// FieldManager is the name under which crdlink writes.
const FieldManager = "crdlink"

// requestTimeout outlasts the 30 s that an admission webhook may take.
const requestTimeout = 45 * time.Second

// Resource says where the objects of one kind are served.
type Resource struct {
	schema.GroupVersionKind
	Plural     string
	Namespaced bool
}

// NewResource describes a resource that needs no discovery.
func NewResource(apiVersion, kind, plural string, namespaced bool) Resource {
	return Resource{schema.FromAPIVersionAndKind(apiVersion, kind), plural, namespaced}
}

// Resources that every cluster serves.
var (
	APIServices = NewResource("apiregistration.k8s.io/v1", "APIService", "apiservices", false)
	ConfigMaps  = NewResource("v1", "ConfigMap", "configmaps", true)
	CRDs        = NewResource("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", false)
	Events      = NewResource("v1", "Event", "events", true)
	Namespaces  = NewResource("v1", "Namespace", "namespaces", false)
	Pods        = NewResource("v1", "Pod", "pods", true)
	Secrets     = NewResource("v1", "Secret", "secrets", true)
	Services    = NewResource("v1", "Service", "services", true)

	EndpointSlices     = NewResource("discovery.k8s.io/v1", "EndpointSlice", "endpointslices", true)
	MutatingWebhooks   = NewResource("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "mutatingwebhookconfigurations", false)
	ValidatingWebhooks = NewResource("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "validatingwebhookconfigurations", false)
)

// APIPath returns the path below which a group, or one of its versions, is served.
func APIPath(group, version string) string {
	if group == "" {
		return path.Join("/api", version)
	}
	return path.Join("/apis", group, version)
}

// Client talks JSON to one API server.
type Client struct {
	rest     *rest.RESTClient
	timeouts timeouts
	contact  *contact
	// Namespace is the one for objects that name none.
	Namespace string
	// WatchesFromNow is for a server whose watches ignore the resource version to start from, as Tilt's do.
	// Caches then open the watch before they list, so that no deletion falls between the two.
	WatchesFromNow bool
	dryRun         bool
}

// New returns a client. It does not contact the server.
func New(config *rest.Config, namespace string) (*Client, error) {
	return newClient(config, namespace, defaultTimeouts)
}

func newClient(config *rest.Config, namespace string, timeouts timeouts) (*Client, error) {
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, schema.GroupVersion{Version: "v1"})

	config = rest.CopyConfig(config)
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.UserAgent = cmp.Or(config.UserAgent, FieldManager)
	config.QPS = -1 // callers bound their own concurrency
	if config.WarningHandler == nil {
		config.WarningHandler = rest.NoWarnings{}
	}
	if config.AuthConfigPersister == nil {
		config.AuthConfigPersister = discardTokens{}
	}
	client := &Client{Namespace: namespace, timeouts: timeouts, contact: newContact()}
	client.configureTransport(config)
	var err error
	client.rest, err = rest.UnversionedRESTClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("setting up a client for %s: %w", config.Host, err)
	}
	return client, nil
}

// Get reads one object.
func (c *Client) Get(ctx context.Context, resource Resource, namespace, name string, into any) error {
	return send(ctx, address(c.rest.Get(), resource, namespace).Name(name), into)
}

// GetPath reads a document that is not an object, such as discovery.
func (c *Client) GetPath(ctx context.Context, path string, into any) error {
	return send(ctx, c.rest.Get().AbsPath(path), into)
}

func address(request *rest.Request, resource Resource, namespace string) *rest.Request {
	return request.AbsPath(APIPath(resource.Group, resource.Version)).
		NamespaceIfScoped(namespace, resource.Namespaced && namespace != "").
		Resource(resource.Plural)
}

func send(ctx context.Context, request *rest.Request, into any) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// client-go would print an answer that is cut short into the row's log, besides returning the error.
	ctx = logr.NewContext(ctx, logr.Discard())
	// The transport honours Retry-After. Other failures are for callers, who retry sooner than client-go, and say why.
	result := request.MaxRetries(0).Do(ctx)
	if err := result.Error(); err != nil || into == nil {
		return err
	}
	body, _ := result.Raw()
	return json.Unmarshal(body, into)
}

// FollowLog streams the log of a pod's container until that ends.
func (c *Client) FollowLog(ctx context.Context, namespace, pod, container string) (io.ReadCloser, error) {
	request := address(c.rest.Get(), Pods, namespace).Name(pod).SubResource("log")
	return request.Param("container", container).Param("follow", "true").MaxRetries(0).Stream(ctx)
}
