package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/rest"
)

// Query selects objects of one resource. An empty namespace means all.
type Query struct {
	Resource     Resource
	Namespace    string
	Labels       string
	Fields       string
	MetadataOnly bool
	// ListMetadataOnly is MetadataOnly for the lists alone, so that a watch still brings whole objects.
	ListMetadataOnly bool
}

// Named returns the field selector for one name.
func Named(name string) string { return fields.OneTermEqualSelector("metadata.name", name).String() }

// Meta is the part of an object's metadata that is cheap to decode. A new field needs a case in Meta.field.
type Meta struct {
	Name            string                  `json:"name"`
	Namespace       string                  `json:"namespace"`
	UID             types.UID               `json:"uid"`
	ResourceVersion string                  `json:"resourceVersion"`
	Labels          map[string]string       `json:"labels"`
	Owners          []metav1.OwnerReference `json:"ownerReferences"`
	Finalizers      []string                `json:"finalizers"`
	DeletedAt       *metav1.Time            `json:"deletionTimestamp"`
}

// field returns a pointer to the field with a JSON name, or nil.
func (m *Meta) field(name string) any {
	switch name {
	case "name":
		return &m.Name
	case "namespace":
		return &m.Namespace
	case "uid":
		return &m.UID
	case "resourceVersion":
		return &m.ResourceVersion
	case "labels":
		return &m.Labels
	case "ownerReferences":
		return &m.Owners
	case "finalizers":
		return &m.Finalizers
	case "deletionTimestamp":
		return &m.DeletedAt
	}
	return nil
}

// Item is an object that has been decoded no further than its metadata.
type Item struct {
	Meta
	Raw []byte
	// Gone is set on the last state of an object that has been deleted.
	Gone bool
}

// UnmarshalJSON implements json.Unmarshaler.
func (i *Item) UnmarshalJSON(data []byte) error { return i.decode(string(data)) }

// decode takes valid JSON. It gives encoding/json only the fields of Meta, since that is slow to skip the rest.
func (i *Item) decode(text string) error {
	object := gjson.Parse(text)
	if !object.IsObject() && object.Type != gjson.Null {
		return errors.New("the server sent something other than a JSON object")
	}
	i.Raw = []byte(text)
	var err error
	object.Get("metadata").ForEach(func(key, value gjson.Result) bool {
		if field := i.field(key.Str); field != nil {
			err = json.Unmarshal([]byte(value.Raw), field)
		}
		return err == nil
	})
	return err
}

// Into decodes the item into a concrete type.
func (i Item) Into(object any) error { return json.Unmarshal(i.Raw, object) }

// Object decodes the whole item. Items of a list may lack their type, so it is taken from resource.
func (i Item) Object(resource Resource) (*unstructured.Unstructured, error) {
	obj := &unstructured.Unstructured{}
	if err := kjson.Unmarshal(i.Raw, &obj.Object); err != nil {
		return nil, fmt.Errorf("decoding %s %s: %w", resource.Kind, i.Name, err)
	}
	obj.SetGroupVersionKind(resource.GroupVersionKind)
	return obj, nil
}

// Older reports whether resource version a is known to precede b. Both must be of one resource.
func Older(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order < 0
}

// List calls visit for each object as it arrives, so that a long list takes no memory.
// It returns the list's resource version.
func (c *Client) List(ctx context.Context, query Query, visit func(Item)) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	query.MetadataOnly = query.MetadataOnly || query.ListMetadataOnly
	body, err := c.query(query, "PartialObjectMetadataList").Stream(ctx)
	if err != nil {
		return "", err
	}
	defer func() { _ = body.Close() }()
	version, err := readList(body, visit)
	if err != nil {
		return "", fmt.Errorf("listing %s: %w", query.Resource.Plural, err)
	}
	return version, nil
}

func (c *Client) query(query Query, metadataKind string) *rest.Request {
	request := address(c.rest.Get(), query.Resource, query.Namespace).MaxRetries(0)
	if query.Labels != "" {
		request.Param("labelSelector", query.Labels)
	}
	if query.Fields != "" {
		request.Param("fieldSelector", query.Fields)
	}
	if query.MetadataOnly {
		request.SetHeader("Accept", "application/json;as="+metadataKind+";g=meta.k8s.io;v=v1,application/json")
	}
	return request
}

func readList(body io.Reader, visit func(Item)) (string, error) {
	decoder := json.NewDecoder(body)
	if _, err := decoder.Token(); err != nil {
		return "", err
	}
	var meta metav1.ListMeta
	for decoder.More() {
		key, err := decoder.Token()
		switch {
		case err != nil:
		case key == "metadata":
			err = decoder.Decode(&meta)
		case key == "items":
			err = readItems(decoder, visit)
		default:
			err = decoder.Decode(new(json.RawMessage))
		}
		if err != nil {
			return "", err
		}
	}
	// Without its closing brace the list was cut short.
	_, err := decoder.Token()
	return meta.ResourceVersion, err
}

func readItems(decoder *json.Decoder, visit func(Item)) error {
	if opening, err := decoder.Token(); err != nil || opening == nil {
		return err
	}
	for decoder.More() {
		var item Item
		if err := decoder.Decode(&item); err != nil {
			return err
		}
		visit(item)
	}
	_, err := decoder.Token()
	return err
}
