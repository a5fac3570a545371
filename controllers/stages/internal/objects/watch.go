package objects

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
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
	Changed(object *Object)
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
			return watch.NewStreamWatcher(eventDecoder{body, newDecoder(body)}, streamErrors{}), nil
		},
	}
	store := &relay{handler: handler}
	cache.NewReflectorWithOptions(source, &Object{}, store, cache.ReflectorOptions{Name: resource.Plural}).RunWithContext(ctx)
}

func decodeList(body []byte, resource Resource) (runtime.Object, error) {
	var page struct {
		Metadata map[string]any   `json:"metadata"`
		Items    []map[string]any `json:"items"`
	}
	if err := newDecoder(bytes.NewReader(body)).Decode(&page); err != nil {
		return nil, fmt.Errorf("decoding a list of %s: %w", resource.Plural, err)
	}
	list := &unstructured.UnstructuredList{Object: map[string]any{"metadata": page.Metadata}}
	for _, item := range page.Items {
		object := wrap(item)
		// Lists of built-in kinds leave these out, and watches do not.
		object.SetGroupVersionKind(resource.GroupVersionKind)
		list.Items = append(list.Items, *object)
	}
	return list, nil
}

type eventDecoder struct {
	body    io.Closer
	decoder *json.Decoder
}

func (d eventDecoder) Decode() (watch.EventType, runtime.Object, error) {
	var event struct {
		Type   watch.EventType `json:"type"`
		Object map[string]any  `json:"object"`
	}
	if err := d.decoder.Decode(&event); err != nil {
		return "", nil, err
	}
	if event.Type != watch.Error {
		return event.Type, wrap(event.Object), nil
	}
	status := &metav1.Status{}
	data, err := json.Marshal(event.Object)
	if err == nil {
		err = json.Unmarshal(data, status)
	}
	return event.Type, status, err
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
	object := item.(*Object)
	r.known[object.GetUID()] = struct{}{}
	r.handler.Changed(object)
	return nil
}

func (r *relay) Delete(item any) error {
	uid := item.(*Object).GetUID()
	delete(r.known, uid)
	r.handler.Deleted(uid)
	return nil
}

func (r *relay) Replace(items []any, _ string) error {
	listed := make(map[types.UID]struct{}, len(items))
	for _, item := range items {
		listed[item.(*Object).GetUID()] = struct{}{}
	}
	for uid := range r.known {
		if _, ok := listed[uid]; !ok {
			r.handler.Deleted(uid)
		}
	}
	r.known = listed
	for _, item := range items {
		r.handler.Changed(item.(*Object))
	}
	r.handler.Listed()
	return nil
}

func (r *relay) Resync() error { return nil }
