package rolegroups

import (
	"encoding/json"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// managedAnnotation lists what the controller has put on a PodGroup or on a set's group, so that it removes nobody else's.
const managedAnnotation = "crdlink.dev/managed-keys.v1"

type managedKeys struct {
	Labels      []string `json:"labels,omitempty"`
	Annotations []string `json:"annotations,omitempty"`
	Spec        []string `json:"spec,omitempty"`
}

// setManaged gives live the labels and annotations of wanted, and takes off those that an earlier call gave it.
// It records spec, and returns the fields that were recorded in its place.
func setManaged(live metav1.Object, wanted metav1.ObjectMeta, spec []string) (earlierSpec []string) {
	var earlier managedKeys
	_ = json.Unmarshal([]byte(live.GetAnnotations()[managedAnnotation]), &earlier) // if it is spoilt, nothing is removed
	record, _ := json.Marshal(managedKeys{slices.Sorted(maps.Keys(wanted.Labels)), slices.Sorted(maps.Keys(wanted.Annotations)), spec})
	annotations := replaceKeys(live.GetAnnotations(), earlier.Annotations, wanted.Annotations)
	annotations[managedAnnotation] = string(record)
	live.SetAnnotations(annotations)
	live.SetLabels(replaceKeys(live.GetLabels(), earlier.Labels, wanted.Labels))
	return earlier.Spec
}

func replaceKeys[V any](live map[string]V, earlier []string, wanted map[string]V) map[string]V {
	result := map[string]V{}
	maps.Copy(result, live)
	for _, key := range earlier {
		delete(result, key)
	}
	maps.Copy(result, wanted)
	return result
}
