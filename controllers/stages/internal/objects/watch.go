package objects

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

// Handler receives what a watch sees, from one goroutine. Objects are told apart by UID, so one that is replaced
// under the same name is deleted and then changed.
type Handler interface {
	Changed(object *Packed)
	Deleted(uid types.UID)
	// Listed follows each complete listing.
	Listed()
}

// Watch follows a resource in all namespaces until ctx ends. It keeps no object.
func (c Client) Watch(ctx context.Context, resource Resource, handler Handler) {
	collection := func(options metav1.ListOptions) *rest.Request {
		return c.request(http.MethodGet, Target{Resource: resource}).
			SpecificallyVersionedParams(&options, metav1.ParameterCodec, schema.GroupVersion{Version: "v1"})
	}
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			body, err := send(ctx, collection(options))
			if err != nil {
				return nil, err
			}
			return decodeList(body, resource)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.Watch = true
			body, err := collection(options).Stream(ctx)
			if err != nil {
				return nil, err
			}
			return watch.NewStreamWatcher(eventDecoder{resource, body, bufio.NewReaderSize(body, 32<<10)}, streamErrors{}), nil
		},
	}
	store := &relay{handler: handler}
	cache.NewReflectorWithOptions(source, &Packed{}, store, cache.ReflectorOptions{Name: resource.Plural}).RunWithContext(ctx)
}

func decodeList(body []byte, resource Resource) (runtime.Object, error) {
	page := gjson.ParseBytes(body)
	if !page.IsObject() || !gjson.ValidBytes(body) {
		return nil, fmt.Errorf("listing %s: %w", resource.Plural, errNotAnObject)
	}
	list := &internalversion.List{}
	list.ResourceVersion, list.Continue = strings.Clone(page.Get("metadata.resourceVersion").Str), page.Get("metadata.continue").Str
	for _, item := range page.Get("items").Array() {
		if item.IsObject() {
			list.Items = append(list.Items, pack(resource, item.Raw))
		}
	}
	return list, nil
}

// eventDecoder reads a watch, which the API server writes one event to a line.
type eventDecoder struct {
	resource Resource
	body     io.Closer
	lines    *bufio.Reader
}

func (d eventDecoder) Decode() (watch.EventType, runtime.Object, error) {
	line, err := d.lines.ReadString('\n')
	if err != nil {
		return "", nil, err
	}
	kind, object := watch.EventType(gjson.Get(line, "type").Str), gjson.Get(line, "object")
	if !object.IsObject() || !gjson.Valid(line) {
		return "", nil, errNotAnObject
	}
	if kind == watch.Error {
		status := &metav1.Status{}
		return kind, status, json.Unmarshal([]byte(object.Raw), status)
	}
	packed := pack(d.resource, object.Raw)
	if kind == watch.Bookmark {
		// One of these marks the end of a listing that comes as a watch.
		packed.Annotations = packed.Unpack().GetAnnotations()
	}
	return kind, packed, nil
}

func (d eventDecoder) Close() { _ = d.body.Close() }

type streamErrors struct{}

func (streamErrors) AsObject(err error) runtime.Object {
	return &metav1.Status{Status: metav1.StatusFailure, Message: err.Error()}
}

// relay is the reflector's store. It remembers UIDs only, to find the deletions that a broken watch missed.
type relay struct {
	handler Handler
	known   map[types.UID]struct{}
}

func (r *relay) Add(item any) error { return r.Update(item) }

func (r *relay) Update(item any) error {
	object := item.(*Packed)
	r.known[object.GetUID()] = struct{}{}
	r.handler.Changed(object)
	return nil
}

func (r *relay) Delete(item any) error {
	uid := item.(*Packed).GetUID()
	delete(r.known, uid)
	r.handler.Deleted(uid)
	return nil
}

func (r *relay) Replace(items []any, _ string) error {
	listed := make(map[types.UID]struct{}, len(items))
	for _, item := range items {
		listed[item.(*Packed).GetUID()] = struct{}{}
	}
	for uid := range r.known {
		if _, ok := listed[uid]; !ok {
			r.handler.Deleted(uid)
		}
	}
	r.known = listed
	for _, item := range items {
		r.handler.Changed(item.(*Packed))
	}
	r.handler.Listed()
	return nil
}

func (r *relay) Resync() error { return nil }
