package skip_test

import (
	"encoding/base64"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/crdlink/crdlink/internal/sandbox"
	"github.com/crdlink/crdlink/internal/testenv"
)

func apiService(version, trust string) string {
	return fmt.Sprintf(`{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: %[1]s.metrics.example.test}, spec: {%[2]s
  group: metrics.example.test, version: %[1]s, groupPriorityMinimum: 100, versionPriority: 1, service: {namespace: NAMESPACE, name: hook}}}`, version, trust)
}

func hasNote(obj *unstructured.Unstructured) bool {
	return obj.GetAnnotations()["crdlink.dev/skipped"] != ""
}

func TestASimulatedAPIServiceBlocksNothing(t *testing.T) {
	t.Parallel()
	w := worldIn(t, testenv.Sandbox(t, sandbox.Options{}))
	ownBundle := base64.StdEncoding.EncodeToString(w.Cluster.Config.CAData)
	declared := map[string]string{"v1": "insecureSkipTLSVerify: true,", "v2": "", "v3": "caBundle: " + ownBundle + ","}
	w.Apply(service, deployment)

	// The second round is a re-apply, which must meet no conflict.
	for range 2 {
		for version, trust := range declared {
			w.run("---\n"+apiService(version, trust), "kubectl", "apply", "--server-side", "-f", "-")
			w.Await("APIService", version+".metrics.example.test", testenv.HasCondition("Available", "True"), hasNote)
		}
		testenv.Until(t, "discovery has all three versions, and no error", func() bool {
			groups, _, err := w.client.Discovery().ServerGroupsAndResources()
			return err == nil && slices.ContainsFunc(groups, func(group *metav1.APIGroup) bool {
				return group.Name == "metrics."+w.Group && len(group.Versions) == len(declared)
			})
		})
	}
	assert.NotContains(t, w.run("", "kubectl", "api-resources"), "metrics."+w.Group)
	err := w.client.CoreV1().RESTClient().Get().AbsPath("/apis", "metrics."+w.Group, "v2/nodes").Do(t.Context()).Error()
	assert.ErrorContains(t, err, "skipped because its pods are simulated")

	other := worldIn(t, w.Cluster)
	other.Apply(deployment)
	other.Await("Deployment", "hook", testenv.HasCondition("Available", "True"))
	other.Delete("Deployment", "hook")
	testenv.Until(t, "the garbage is collected", func() bool { return len(other.List("Pod", "")) == 0 })
	other.Delete("Namespace", other.Namespace)
	other.AwaitGone("Namespace", other.Namespace)

	w.Patch("Service", "hook", `{"spec": {"selector": null}}`)
	for version, want := range map[string]string{"v2": "", "v3": ownBundle} {
		obj := w.Await("APIService", version+".metrics.example.test", testenv.HasCondition("Available", "False"))
		assert.False(t, hasNote(obj))
		bundle, _, err := unstructured.NestedString(obj.Object, "spec", "caBundle")
		require.NoError(t, err)
		assert.Equal(t, want, bundle)
	}
}
