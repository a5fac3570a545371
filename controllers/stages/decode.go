package stages

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	strictjson "sigs.k8s.io/json"

	"github.com/crdlink/crdlink/apis/kwok/v1alpha1"
	"github.com/crdlink/crdlink/controllers/stages/internal/language"
	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
	"github.com/crdlink/crdlink/controllers/stages/internal/rules"
)

// compile decodes a Stage strictly and compiles it.
func compile(fields map[string]any, options language.Options) (*language.Stage, error) {
	var stage v1alpha1.Stage
	if err := decodeStrictly(fields, &stage); err != nil {
		return nil, err
	}
	return language.Compile(&stage, options)
}

func compileRule(document *objects.Object, access rules.Access) (*rules.Rule, error) {
	// Decoding alone would parse these.
	for i, entry := range objects.List(document.Object, "spec", "usages") {
		for resource, amount := range objects.Map(entry, "usage") {
			if language.IsHugeQuantity(fmt.Sprint(objects.Field(amount, "value"))) {
				return nil, fmt.Errorf("spec.usages[%d].usage.%s.value: its exponent is too large; write a quantity such as 500m or 2Gi", i, resource)
			}
		}
	}
	return rules.Compile(document.GetKind(), func(into any) error { return decodeStrictly(document.Object, into) }, access)
}

// decodeStrictly names any field that is unknown or of the wrong type.
func decodeStrictly(fields map[string]any, into any) error {
	data, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	unknown, err := strictjson.UnmarshalStrict(data, into, strictjson.DisallowUnknownFields)
	if mismatch := (*json.UnmarshalTypeError)(nil); errors.As(err, &mismatch) {
		field := strings.Replace(mismatch.Field, ".Requirement.", ".", 1)
		return fmt.Errorf("%s: expected %s, found %s", field, describeType(mismatch.Type), mismatch.Value)
	} else if err != nil {
		return err
	}
	if len(unknown) > 0 {
		return errors.New(strings.ReplaceAll(errors.Join(unknown...).Error(), "\n", "; "))
	}
	return nil
}

func describeType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string (put it in quotes)"
	case reflect.Bool:
		return "true or false"
	case reflect.Float64:
		return "a number"
	case reflect.Int, reflect.Int32, reflect.Int64:
		return "a whole number"
	case reflect.Uint:
		return "a whole number that is not negative"
	case reflect.Slice:
		return "a list"
	default:
		return "a map"
	}
}
