package objects

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Packed is one version of an object, kept as JSON text. That takes a sixth of the room of the decoded form, costs the
// garbage collector nothing, and a version that nobody looks at is never decoded. It does not change once made.
type Packed struct {
	metav1.TypeMeta
	// ObjectMeta holds only the name, namespace, UID and resource version.
	metav1.ObjectMeta

	// NodeName is a pod's spec.nodeName.
	NodeName string
	text     string
}

var errNotAnObject = errors.New("the API server sent something other than a JSON object")

// Pack takes in an object of a resource.
func Pack(resource Resource, data []byte) (*Packed, error) {
	object := gjson.ParseBytes(data)
	if !object.IsObject() || !gjson.ValidBytes(data) {
		return nil, errNotAnObject
	}
	return pack(resource, object.Raw), nil
}

// pack copies what it keeps, so that a name or UID that outlives this version does not hold on to its text.
func pack(resource Resource, text string) *Packed {
	p := &Packed{}
	// Lists of built-in kinds leave these out of their items.
	p.APIVersion, p.Kind = resource.ToAPIVersionAndKind()
	before, after := text, ""
	gjson.Get(text, "metadata").ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "name":
			p.Name = strings.Clone(value.Str)
		case "namespace":
			p.Namespace = strings.Clone(value.Str)
		case "uid":
			p.UID = types.UID(strings.Clone(value.Str))
		case "resourceVersion":
			p.ResourceVersion = strings.Clone(value.Str)
		case "managedFields":
			before, after = text[:value.Index], text[value.Index+len(value.Raw):]
		}
		return true
	})
	if after == "" {
		p.text = strings.Clone(text)
	} else {
		p.text = before + "0" + after
	}
	if resource == Pods {
		p.NodeName = strings.Clone(p.Get("spec.nodeName").Str)
	}
	return p
}

// Get reads one field by its gjson path, without decoding the rest.
func (p *Packed) Get(path string) gjson.Result { return gjson.Get(p.text, path) }

// Unpack decodes the object, as Decode would.
func (p *Packed) Unpack() *Object {
	fields := unpack(gjson.Parse(p.text)).(map[string]any)
	fields["apiVersion"], fields["kind"] = p.APIVersion, p.Kind
	if metadata := Map(fields, "metadata"); metadata != nil && p.UID != "" {
		// The other strings are parts of the text, which a UID kept as a key would pin.
		metadata["uid"] = string(p.UID)
	}
	return wrap(fields)
}

func unpack(value gjson.Result) any {
	switch {
	case value.Type == gjson.String:
		return value.Str
	case value.Type == gjson.Number:
		return json.Number(value.Raw)
	case value.IsObject():
		fields := map[string]any{}
		value.ForEach(func(key, field gjson.Result) bool {
			fields[key.Str] = unpack(field)
			return true
		})
		return fields
	case value.IsArray():
		items := []any{}
		value.ForEach(func(_, item gjson.Result) bool {
			items = append(items, unpack(item))
			return true
		})
		return items
	default:
		return value.Value()
	}
}
