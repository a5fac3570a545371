package desired

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	kjson "sigs.k8s.io/json"
)

// The API's annotations have two prefixes.
const (
	shortPrefix = "rbg.workloads.x-k8s.io/"
	longPrefix  = "rolebasedgroup.workloads.x-k8s.io/"
)

// The annotations of a group.
const (
	gangAnnotation         = shortPrefix + "group-gang-scheduling"
	gangTimeoutAnnotation  = gangAnnotation + "-timeout"
	gangQueueAnnotation    = gangAnnotation + "-volcano-queue"
	gangPriorityAnnotation = gangAnnotation + "-volcano-priority"
	topologyAnnotation     = shortPrefix + "group-exclusive-topology"
)

// The annotations of a role, a component or a template.
const (
	instanceGangAnnotation = shortPrefix + "role-instance-gang-scheduling"
	orderAnnotation        = longPrefix + "component-depends-on"
	discoveryAnnotation    = longPrefix + "component-discovery"
	portsAnnotation        = longPrefix + "port-allocator"
)

// Of each of these, the first that is present counts.
var (
	topologySpellings = []string{topologyAnnotation, longPrefix + "group-exclusive-topology", longPrefix + "exclusive-topology"}
	optOutSpellings   = []string{shortPrefix + "role-disable-exclusive", longPrefix + "disable-exclusive-topology"}
)

// firstPresent returns an empty key if there is none.
func firstPresent(annotations map[string]string, keys []string) (key, value string) {
	for _, key := range keys {
		if value, present := annotations[key]; present {
			return key, value
		}
	}
	return "", ""
}

func isOfAPI(key string) bool {
	domain, _, _ := strings.Cut(key, "/")
	return strings.HasSuffix(domain, "workloads.x-k8s.io")
}

// OfAPI returns the annotations that are this API's, as KEY=VALUE, in order. It is never nil.
func OfAPI(annotations map[string]string) []string {
	found := []string{}
	for key, value := range annotations {
		if isOfAPI(key) {
			found = append(found, key+"="+value)
		}
	}
	slices.Sort(found)
	return found
}

// readAnnotation gives the zero value for one that is absent.
func readAnnotation[T any](annotations map[string]string, key string) (value T, err error) {
	text, present := annotations[key]
	if !present {
		return value, nil
	}
	if err := decodeStrictly([]byte(text), &value); err != nil {
		return value, fmt.Errorf("the annotation %s: %w", key, err)
	}
	return value, nil
}

// decodeStrictly refuses an unknown field: no schema guards this text, and a misspelt field would vanish unseen.
func decodeStrictly(text []byte, into any) error {
	unknown, err := kjson.UnmarshalStrict(text, into)
	if err != nil && strings.HasSuffix(err.Error(), "of type string") {
		err = fmt.Errorf("%w; put the value in quotes", err)
	}
	return errors.Join(append(unknown, err)...)
}
