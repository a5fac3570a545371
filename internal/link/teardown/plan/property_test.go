package plan_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"pgregory.net/rapid"

	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/inventory"
	"github.com/crdlink/crdlink/internal/link/teardown/plan"
)

func TestNothingKeptForeignOrSharedIsEverInARound(t *testing.T) {
	kinds := []string{"Widget", "ConfigMap", "Deployment", "CustomResourceDefinition", "ClusterRole", "ValidatingWebhookConfiguration"}
	reasons := []string{"", "", "", "tilt", "helm", "yaml", "unmarked", "taken", "content", "project", "gone", "row", "resource"}
	rapid.Check(t, func(t *rapid.T) {
		var objects []plan.Object
		var stored []inventory.Inventory
		var requests []plan.KeepRequest
		neighbours := plan.Neighbours{Complete: rapid.Bool().Draw(t, "complete"), Others: map[string][]manifest.Ref{}}
		protected, sheltering := sets.New[types.UID](), sets.New[string]()
		for i := range rapid.IntRange(0, 12).Draw(t, "objects") {
			name := fmt.Sprint("object", i)
			o := object(rapid.SampledFrom(kinds).Draw(t, "kind"), name, atLevel(rapid.IntRange(0, 2).Draw(t, "level")))
			if o.Ref.Namespace != "" {
				o.Ref.Namespace = rapid.SampledFrom([]string{"a", "b"}).Draw(t, "namespace")
			}
			if i > 0 && rapid.Bool().Draw(t, "owned") {
				o.Ancestors = []types.UID{objects[rapid.IntRange(0, i-1).Draw(t, "owner")].Meta.UID}
			}
			reason := rapid.SampledFrom(reasons).Draw(t, "reason")
			switch reason {
			case "tilt":
				o.Meta.Annotations["tilt.dev/down-policy"] = "keep"
			case "helm":
				o.Meta.Annotations["helm.sh/resource-policy"] = "keep"
			case "yaml":
				requests = append(requests, plan.KeepRequest{Ref: o.Ref})
			case "unmarked":
				o.Meta.Annotations = nil
			case "taken":
				o.Meta.Annotations[inventory.OwnerAnnotation] = "another"
			case "content":
				o.Foreign = []string{".data"}
			case "project", "gone":
				stored = append(stored, declaring(inventory.Owner{Project: reason, Row: name, Namespace: "theirs"}, o))
			case "row":
				neighbours.Rows = append(neighbours.Rows, declaring(inventory.Owner{Project: us.Project, Row: name, Namespace: "dev"}, o))
			case "resource":
				neighbours.Others[name] = manifest.Qualify([]manifest.Ref{o.Ref}, "dev")
			}
			if reason != "" {
				protected.Insert(o.Meta.UID)
				sheltering.Insert(o.Ref.Namespace)
			}
			objects = append(objects, o)
		}
		for _, namespace := range []string{"a", "b"} {
			objects = append(objects, object("Namespace", namespace))
			if sheltering.Has(namespace) {
				protected.Insert(types.UID(namespace))
			}
		}
		objects = rapid.Permutation(objects).Draw(t, "order")
		leaver := plan.Leaver{Inventory: declaring(us, objects...)}
		in := plan.Input{Objects: objects, CRDs: true, Namespaces: true}
		in.Ownership = plan.Divide([]plan.Leaver{leaver}, append(stored, leaver.Inventory), neighbours, sets.New("gone"))
		in.Keep(requests, us.Namespace)
		decided := plan.Decide(in)

		roundOf := map[types.UID]int{}
		for i, round := range decided.Rounds {
			for _, o := range round.Objects {
				require.NotContains(t, roundOf, o.Meta.UID, "in two rounds")
				roundOf[o.Meta.UID] = i
			}
		}
		require.Len(t, decided.Kept, len(protected))
		for _, o := range objects {
			round, goes := roundOf[o.Meta.UID]
			require.Equal(t, !protected.Has(o.Meta.UID), goes, o.Ref)
			require.Equal(t, !goes, slices.ContainsFunc(decided.Kept, func(kept plan.Kept) bool { return kept.Ref == o.Ref && kept.Reason != "" }), o.Ref)
			for _, other := range decided.Going() {
				custom := goes && o.Ref.Kind == "Widget"
				if custom && other.Ref.Kind != "Widget" {
					require.Less(t, round, roundOf[other.Meta.UID], "%s outlives %s", o.Ref, other.Ref)
				}
				if custom && other.Ref.Kind == "Widget" && other.Level == o.Level && slices.Contains(other.Ancestors, o.Meta.UID) {
					require.Less(t, round, roundOf[other.Meta.UID], "%s outlives its part", o.Ref)
				}
			}
		}
	})
}
