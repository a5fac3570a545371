package row_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/crdlink/crdlink/internal/link/overrides"
	"github.com/crdlink/crdlink/internal/link/row"
	"github.com/crdlink/crdlink/internal/testenv"
)

func TestWhatACRDHasTrimmedOrRefusedIsAppliedAgainWhenItChanges(t *testing.T) {
	w := newWorld(t)
	w.Apply(testenv.WidgetCRD)
	objects := w.Objects(testenv.Widget("trimmed", 1)+"  colour: red", testenv.Widget("refused", 1)+"  colour: red", testenv.Widget("whole", 1))
	r := startWith(w, w.Cluster.Config, row.Spec{Objects: objects, Overrides: overrides.Set{"widget/trimmed": {Validate: "warn"}}}, nil)
	testenv.Until(t, "one is refused", func() bool { return strings.Contains(r.text(), "colour") && w.Get("Widget", "trimmed") != nil })
	w.Await("Widget", "whole")
	w.Patch("Widget", "whole", `{"spec": {"size": 2}}`)

	w.Apply(strings.Replace(testenv.WidgetCRD, "image: {", "colour: {", 1))
	for _, name := range []string{"trimmed", "refused"} {
		w.Await("Widget", name, func(obj *unstructured.Unstructured) bool {
			colour, _, _ := unstructured.NestedString(obj.Object, "spec", "colour")
			return colour == "red"
		})
	}
	assert.EqualValues(t, 2, w.Get("Widget", "whole").GetGeneration(), "an object that was stored whole keeps a hand's edit")
}
