package manifest

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/util/sets"
)

// These are the API server's own choices. Names made from them are stored in clusters, so they must never change.
const (
	suffixAlphabet = "bcdfghjklmnpqrstvwxz2456789"
	suffixLength   = 5
	maxPrefix      = 63 - suffixLength
)

// holdsData are the kinds that keep their names through an edit, since the old object would be pruned.
var holdsData = sets.New(ClaimKind.Kind, "PersistentVolume", NamespaceKind.Kind)

// GenerateNames names each object that has only a generateName. The suffix comes from its content, and not from
// chance, so the object can be found again, and an edit makes it another one.
func GenerateNames(objects []Object) {
	copies := map[string]int{}
	for _, obj := range objects {
		prefix := obj.GetGenerateName()
		if obj.GetName() != "" || prefix == "" {
			continue
		}
		content, _ := json.Marshal(obj.Object) // it was decoded from YAML or JSON
		if ref := RefOf(obj.Unstructured); ref.Group == "" && holdsData.Has(ref.Kind) {
			content = []byte(ref.String() + prefix)
		}
		copies[string(content)]++
		sum := sha256.Sum256(fmt.Append(content, copies[string(content)]))
		name := []byte(prefix[:min(len(prefix), maxPrefix)])
		for _, part := range sum[:suffixLength] {
			name = append(name, suffixAlphabet[int(part)%len(suffixAlphabet)])
		}
		obj.SetName(string(name))
	}
}
