package row_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	. "github.com/crdlink/crdlink/internal/link/readiness" //nolint:revive // the verdicts read best bare
	"github.com/crdlink/crdlink/internal/link/row"
	"github.com/crdlink/crdlink/internal/testenv"
)

func TestACRDThatComesBackWithAnotherScopeIsFollowed(t *testing.T) {
	t.Parallel()
	for _, user := range []string{"an administrator", "a user who may not watch CRDs"} {
		for _, unseen := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, unseen %t", user, unseen), func(t *testing.T) {
				w := newWorld(t)
				proxy := w.Proxy()
				config := proxy.Config
				if user != "an administrator" {
					config = withoutCRDs(w, config, "ClusterRoleBinding")
				}
				applying := startWith(w, config, row.Spec{Objects: w.Objects(testenv.Widget("w", 1))}, nil)
				attached := startWith(w, config, row.Spec{Attach: []string{w.Expand("Widget.example.test/w")}}, nil)

				for i, namespace := range []string{w.Namespace, "", w.Namespace} {
					if i > 0 {
						if unseen {
							proxy.Stall()
						}
						w.RemoveWidgetCRD()
					}
					defineWidgets(w, namespace)
					if unseen {
						proxy.Cut()
						proxy.Resume()
					}
					message := fmt.Sprint("round ", i)
					makeReadyIn(w, namespace, message)
					for _, r := range []*running{applying, attached} {
						assert.Equal(t, namespace, r.await(Ready, message).Items()[0].Ref.Namespace)
					}
				}
			})
		}
	}
}

// This user is refused the cluster-scoped kind, and so is never told that it has gone.
func TestAKindThatBecomesNamespacedReachesAUserOfOneNamespace(t *testing.T) {
	w := newWorld(t)
	defineWidgets(w, "")
	r := startWith(w, withoutCRDs(w, w.Cluster.Config, "RoleBinding"), row.Spec{Objects: w.Objects(testenv.Widget("w", 1))}, nil)
	r.await(Failed, "at the cluster scope")
	w.RemoveWidgetCRD()
	defineWidgets(w, w.Namespace)
	makeReadyIn(w, w.Namespace, "at last")
	r.await(Ready, "at last")
}

// defineWidgets returns once Widgets are served: cluster-scoped, if namespace is empty.
func defineWidgets(w *testenv.World, namespace string) {
	crd := testenv.WidgetCRD
	if namespace == "" {
		crd = strings.Replace(crd, "Namespaced", "Cluster", 1)
	}
	w.Apply(crd)
	w.Await("CRD", testenv.WidgetCRDName, testenv.HasCondition("Established", "True"))
}

// makeReadyIn is World.MakeReady for either scope.
func makeReadyIn(w *testenv.World, namespace, message string) {
	widgets := dynamic.NewForConfigOrDie(w.Cluster.Config).Resource(schema.GroupVersionResource{Group: w.Group, Version: "v1", Resource: "widgets"}).Namespace(namespace)
	testenv.Until(w.T, "the Widget exists for "+message, func() bool {
		_, err := widgets.Get(w.T.Context(), "w", metav1.GetOptions{})
		return err == nil
	})
	status := fmt.Appendf(nil, `{"status": {"observedGeneration": 1, "conditions": [{"type": "Ready", "status": "True", "message": %q}]}}`, message)
	_, err := widgets.Patch(w.T.Context(), "w", types.MergePatchType, status, metav1.PatchOptions{}, "status")
	require.NoError(w.T, err)
}
