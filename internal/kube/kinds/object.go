package kinds

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
)

// Object names an object as a person does, by "kind/name".
type Object struct {
	Kind Name
	Name string
}

// ParseObject reads "kind/name", with the kind in any form that Parse takes.
func ParseObject(text string) (Object, error) {
	kind, name, _ := strings.Cut(text, "/")
	if name == "" || len(content.IsPathSegmentName(name)) > 0 {
		return Object{}, fmt.Errorf("%q is not an object; write kind/name, as in Kafka.kafka.strimzi.io/events", text)
	}
	parsed, err := Parse(kind)
	return Object{parsed, name}, err
}
