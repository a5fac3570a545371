package apply

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kube/manifest"
)

// Options holds what a user may choose about one object.
type Options struct {
	// Replace lets a change that only a new object can take delete the old one.
	Replace bool
	// Irreplaceable says why Replace cannot be set, if it cannot.
	Irreplaceable string
	// DropUnknown leaves out, with a warning, the fields that the kind does not have.
	DropUnknown bool
	// OnlyGroups has a webhook configuration applied only as far as it covers these API groups.
	OnlyGroups sets.Set[string]
}

// Request is an object that is ready to be sent. It is kept as JSON, a fraction of its decoded size.
type Request struct {
	Options
	body []byte
}

// Prepare adds annotations to a copy of obj, and drops the metadata that ties a saved object to the cluster it came from.
func Prepare(obj *unstructured.Unstructured, annotations map[string]string, options Options) (Request, error) {
	obj = obj.DeepCopy()
	for _, key := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink"} {
		unstructured.RemoveNestedField(obj.Object, "metadata", key)
	}
	kind := obj.GroupVersionKind().GroupKind()
	if manifest.BuiltIn(kind.Group) {
		dropNulls(obj.Object, keptNulls(obj))
	} else {
		dropNulls(obj.Object["metadata"], nil)
	}
	if kind == manifest.SecretKind {
		encodeStringData(obj.Object)
	}
	for key, value := range annotations {
		annotate(obj.Object, key, value)
	}
	body, err := json.Marshal(obj.Object)
	return Request{options, body}, err
}

func annotate(object map[string]any, key, value string) {
	_ = unstructured.SetNestedField(object, value, "metadata", "annotations", key) // the manifest's reader has checked that these are maps
}

// keptNulls names the maps in which a null is an empty string. kubectl drops such a key, but Helm keeps it, and a chart's pods may refer to it.
func keptNulls(obj *unstructured.Unstructured) sets.Set[string] {
	if labels := obj.GetLabels(); labels["app.kubernetes.io/managed-by"] != "Helm" && labels["helm.sh/chart"] == "" && labels["heritage"] != "Helm" {
		return nil
	}
	return sets.New("data", "stringData", "binaryData")
}

// dropNulls is for built-in kinds, none of whose fields can hold one. To an apply, a null would mean that the old value stays.
func dropNulls(at any, except sets.Set[string]) {
	switch parent := at.(type) {
	case map[string]any:
		for name, child := range parent {
			// A colon with no space after it makes a key of the value too. That is left for the server to refuse.
			if child == nil && !strings.Contains(name, ":") {
				delete(parent, name)
			} else if !except.Has(name) {
				dropNulls(child, except)
			}
		}
	case []any:
		for _, item := range parent {
			dropNulls(item, except)
		}
	}
}

// encodeStringData does what the server would, so that the row owns the keys that are stored, and can drop them.
// It leaves a malformed Secret for the server to refuse.
func encodeStringData(secret map[string]any) {
	texts, isMap := secret["stringData"].(map[string]any)
	data, hasData := secret["data"].(map[string]any)
	if !isMap || !hasData && secret["data"] != nil {
		return
	}
	encoded := map[string]any{}
	maps.Copy(encoded, data)
	for key, value := range texts {
		text, isText := value.(string)
		if !isText && value != nil {
			return
		}
		encoded[key] = base64.StdEncoding.EncodeToString([]byte(text))
	}
	secret["data"] = encoded
	delete(secret, "stringData")
}
