package objects

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/kinds"
)

// Resource is a kind as the API server serves it.
type Resource struct {
	cluster.Resource
	// Definition is the UID of the CRD, if any. It tells a kind that came back from the one that was deleted.
	Definition types.UID
}

// The resources that every cluster has.
var (
	Pods  = Resource{Resource: cluster.Pods}
	Nodes = Resource{Resource: cluster.NewResource("v1", "Node", "nodes", false)}
)

// Resolve finds the resource of a kind. It leaves out the rest of a kinds.Kind, which changes with every edit of a CRD.
func Resolve(ctx context.Context, catalog *kinds.Catalog, gvk schema.GroupVersionKind) (Resource, error) {
	kind, err := catalog.ResolveInVersion(ctx, gvk)
	return Resource{kind.Resource, kind.CRD}, err
}

// Target is where a request goes, and as whom.
type Target struct {
	Resource                     Resource
	Namespace, Name, Subresource string
	User                         string
	// VersionOnly says that nothing but Response.Version is wanted of the answer, which spares both ends the object.
	VersionOnly bool
}

// Client sends and receives plain JSON.
type Client struct {
	// REST sends the requests about single objects.
	REST rest.Interface
	// Cluster lists and watches.
	Cluster *cluster.Client
}

// NewClient returns a client whose watches name themselves and log warnings as client-go's requests do.
func NewClient(config *rest.Config, requests rest.Interface) (Client, error) {
	config = rest.CopyConfig(config)
	config.UserAgent = cmp.Or(config.UserAgent, rest.DefaultKubernetesUserAgent())
	config.ContentType = runtime.ContentTypeJSON
	config.AcceptContentTypes = runtime.ContentTypeJSON
	if config.WarningHandler == nil {
		config.WarningHandler = rest.WarningLogger{}
	}
	watches, err := cluster.New(config, "")
	return Client{REST: requests, Cluster: watches}, err
}

// fieldManager is kwok's, so that either controller can carry on from the other.
const fieldManager = "kwok"

const acceptMetadata = runtime.ContentTypeProtobuf + ";as=PartialObjectMetadata;g=meta.k8s.io;v=v1," + runtime.ContentTypeJSON

func (c Client) request(verb string, to Target) *rest.Request {
	request := c.REST.Verb(verb).AbsPath(cluster.APIPath(to.Resource.Group, to.Resource.Version)).
		NamespaceIfScoped(to.Namespace, to.Resource.Namespaced && to.Namespace != "").
		Resource(to.Resource.Plural).
		SetHeader("Accept", runtime.ContentTypeJSON).SetHeader("Content-Type", runtime.ContentTypeJSON)
	if to.Name != "" {
		request.Name(to.Name)
	}
	if to.Subresource != "" {
		request.SubResource(to.Subresource)
	}
	if to.VersionOnly {
		request.SetHeader("Accept", acceptMetadata)
	}
	if to.User != "" {
		request.SetHeader(transport.ImpersonateUserHeader, to.User)
	}
	return request
}

// Response is an answer that is decoded only as far as its reader needs.
type Response []byte

// Version returns the resource version of the object in the answer, or "".
func (r Response) Version() string {
	body, isProtobuf := bytes.CutPrefix(r, []byte("k8s\x00"))
	if !isProtobuf {
		return gjson.GetBytes(r, "metadata.resourceVersion").Str
	}
	var envelope runtime.Unknown
	var head metav1.PartialObjectMetadata
	if envelope.Unmarshal(body) != nil || head.Unmarshal(envelope.Raw) != nil {
		return ""
	}
	return head.ResourceVersion
}

func send(ctx context.Context, request *rest.Request) (Response, error) {
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	return result.Raw()
}

// Get reads an object.
func (c Client) Get(ctx context.Context, to Target) (Response, error) {
	return send(ctx, c.request(http.MethodGet, to))
}

// Create makes the object in body.
func (c Client) Create(ctx context.Context, to Target, body []byte) error {
	to.Name = ""
	_, err := send(ctx, c.request(http.MethodPost, to).Param("fieldManager", fieldManager).Body(body))
	return err
}

// Patch changes an object. A server-side apply is forced.
func (c Client) Patch(ctx context.Context, to Target, patchType types.PatchType, body []byte) (Response, error) {
	request := c.request(http.MethodPatch, to).SetHeader("Content-Type", string(patchType)).Param("fieldManager", fieldManager)
	if patchType == types.ApplyPatchType {
		request.Param("force", "true")
	}
	return send(ctx, request.Body(body))
}

// Delete deletes an object with no grace period, unless another has taken its name.
func (c Client) Delete(ctx context.Context, to Target, uid types.UID) (Response, error) {
	body, err := json.Marshal(metav1.DeleteOptions{GracePeriodSeconds: new(int64), Preconditions: &metav1.Preconditions{UID: &uid}})
	if err != nil {
		return nil, fmt.Errorf("encoding delete options: %w", err)
	}
	return send(ctx, c.request(http.MethodDelete, to).Body(body))
}
