package language

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
)

// structs holds every struct within a Pod or a Node, under its name in CEL.
var structs = sync.OnceValue(func() map[string]*structType {
	all := map[string]*structType{}
	var walk func(t reflect.Type)
	walk = func(t reflect.Type) {
		if kind := t.Kind(); kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map {
			walk(t.Elem())
		} else if isRecord(t) && all[structName(t)] == nil {
			found := &structType{types.NewObjectType(structName(t)), map[string]reflect.Type{}}
			all[structName(t)] = found
			for _, field := range reflect.VisibleFields(t) {
				name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
				// The fields of an embedded struct with a name, such as metadata, are not its parent's.
				if name != "" && (len(field.Index) == 1 || isInline(t.Field(field.Index[0]))) {
					found.fields[name] = field.Type
					walk(field.Type)
				}
			}
		}
	}
	walk(reflect.TypeFor[corev1.Pod]())
	walk(reflect.TypeFor[corev1.Node]())
	return all
})

type structType struct {
	cel    *types.Type
	fields map[string]reflect.Type
}

func isInline(field reflect.StructField) bool {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return name == ""
}

func structName(t reflect.Type) string { return "kubernetes." + t.Name() }

// isRecord leaves out structs, such as times, that are no map in JSON.
func isRecord(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && !reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]())
}

// declaredType is just precise enough to catch a misspelt field at load.
func declaredType(t reflect.Type) *types.Type {
	switch {
	case t == nil:
		return types.DynType
	case t.Kind() == reflect.Pointer:
		return declaredType(t.Elem())
	case t.Kind() == reflect.Slice:
		return types.NewListType(declaredType(t.Elem()))
	case isRecord(t):
		return structs()[structName(t)].cel
	}
	return types.DynType
}

// structProvider tells the type checker of structs.
type structProvider struct{ types.Provider }

func (p structProvider) FindStructType(name string) (*types.Type, bool) {
	if found := structs()[name]; found != nil {
		return types.NewTypeTypeWithParam(found.cel), true
	}
	return p.Provider.FindStructType(name)
}

func (p structProvider) FindStructFieldType(name, field string) (*types.FieldType, bool) {
	if found := structs()[name]; found != nil {
		t, ok := found.fields[field]
		return &types.FieldType{Type: declaredType(t)}, ok
	}
	return p.Provider.FindStructFieldType(name, field)
}

// adapter converts the items of a list or map, as they are read. Without a type they are plain JSON.
type adapter struct{ item reflect.Type }

func (a adapter) NativeToValue(value any) ref.Val { return celValue(value, a.item) }

// celValue presents decoded JSON to CEL without copying it. With a Go type, what is missing reads as its zero value.
func celValue(value any, t reflect.Type) ref.Val {
	if converted, ok := value.(ref.Val); ok {
		return converted
	}
	if t != nil {
		if converted := typedValue(value, t); converted != nil {
			return converted
		}
	}
	switch typed := value.(type) {
	case map[string]any:
		return types.NewStringInterfaceMap(adapter{}, typed)
	case []any:
		return types.NewDynamicList(adapter{}, typed)
	case json.Number:
		if whole, err := typed.Int64(); err == nil {
			return types.Int(whole)
		}
		fraction, _ := typed.Float64()
		return types.Double(fraction)
	}
	return types.DefaultTypeAdapter.NativeToValue(value)
}

// typedValue returns nil where the type adds nothing to the JSON.
func typedValue(value any, t reflect.Type) ref.Val {
	switch {
	case t.Kind() == reflect.Pointer:
		return typedValue(value, t.Elem())
	case t == reflect.TypeFor[metav1.Time]():
		instant, _ := time.Parse(time.RFC3339, objects.String(value))
		return types.Timestamp{Time: instant}
	case t == reflect.TypeFor[resource.Quantity]():
		return parseQuantity(fmt.Sprint(cmp.Or(value, "0")))
	case isRecord(t):
		return record{objects.Map(value), structs()[structName(t)]}
	case t.Kind() == reflect.Slice:
		return types.NewDynamicList(adapter{t.Elem()}, objects.List(value))
	case t.Kind() == reflect.Map:
		// A map's keys go through its adapter too, so the values are converted here.
		entries := map[ref.Val]ref.Val{}
		for key, entry := range objects.Map(value) {
			entries[types.String(key)] = celValue(entry, t.Elem())
		}
		all := types.NewRefValMap(adapter{}, entries)
		if t == reflect.TypeFor[corev1.ResourceList]() {
			return resourceList{all}
		}
		return all
	case value != nil:
		return nil
	case t.Kind() == reflect.String:
		return types.String("")
	case t.Kind() == reflect.Bool:
		return types.False
	}
	return types.IntZero
}

// record is a struct of a Pod or a Node.
type record struct {
	fields map[string]any
	of     *structType
}

func (r record) Get(key ref.Val) ref.Val {
	name, _ := key.(types.String)
	t, ok := r.of.fields[string(name)]
	if !ok {
		return types.NewErr("%s has no field %v", r.of.cel, key)
	}
	return celValue(r.fields[string(name)], t)
}

func (r record) IsSet(key ref.Val) ref.Val {
	name, _ := key.(types.String)
	return types.Bool(r.fields[string(name)] != nil)
}

func (r record) Equal(other ref.Val) ref.Val {
	return types.Bool(reflect.DeepEqual(r.Value(), other.Value()))
}

func (r record) ConvertToNative(t reflect.Type) (any, error) {
	return nil, fmt.Errorf("%s is no %s", r.of.cel, t)
}

func (r record) ConvertToType(t ref.Type) ref.Val {
	if t == types.TypeType {
		return r.of.cel
	}
	return types.NewErr("%s is no %s", r.of.cel, t.TypeName())
}

func (r record) Type() ref.Type { return r.of.cel }
func (r record) Value() any     { return r.fields }

// resourceList reads a resource that is not listed as zero. It must not be a traits.Mapper, whose Find would be
// asked in place of Get.
type resourceList struct{ collection }

type collection interface {
	ref.Val
	traits.Container
	traits.Indexer
	traits.Iterable
	traits.Sizer
}

func (l resourceList) IsSet(key ref.Val) ref.Val { return l.Contains(key) }

func (l resourceList) Get(key ref.Val) ref.Val {
	if l.Contains(key) != types.True {
		return quantity{}
	}
	return l.collection.Get(key)
}

func (l resourceList) Equal(other ref.Val) ref.Val {
	if list, ok := other.(resourceList); ok {
		other = list.collection
	}
	return l.collection.Equal(other)
}
