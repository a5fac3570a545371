package runnerpod

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"k8s.io/apimachinery/pkg/util/runtime"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
)

// Hash identifies a template, apart from the two labels that a pool adds to it. It covers only what the user
// wrote, with keys in order, so neither a token, a flag nor a newer controller changes it.
func Hash(template v1alpha1.RunnerTemplate) string {
	labels := map[string]string{}
	for key, value := range template.Labels {
		if key != NameLabel(&template.Spec) && key != v1alpha1.TemplateHashLabel {
			labels[key] = value
		}
	}
	annotations := template.Annotations
	if len(annotations) == 0 {
		annotations = nil
	}
	sum := sha256.Sum256(canonical([]any{labels, annotations, template.Spec}))
	return hex.EncodeToString(sum[:5])
}

// canonical sorts the keys. These types always encode.
func canonical(value any) []byte {
	var tree any
	text, err := json.Marshal(value)
	runtime.Must(err)
	runtime.Must(json.Unmarshal(text, &tree))
	text, err = json.Marshal(tree)
	runtime.Must(err)
	return text
}

// NameLabel is the key of the label that names a runner's pool.
func NameLabel(spec *v1alpha1.RunnerSpec) string {
	if spec.FromRunnerSet != nil {
		return v1alpha1.RunnerSetNameLabel
	}
	return v1alpha1.DeploymentNameLabel
}
