package skip_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdlink/crdlink/internal/sandbox"
	"github.com/crdlink/crdlink/internal/testenv"
)

const (
	validating  = "ValidatingWebhookConfiguration"
	mutating    = "MutatingWebhookConfiguration"
	warningCopy = "example.test.crdlink-skipped"
)

// webhook sees the creation of resources in the world's namespace. Each extra is one more field, with its comma.
func webhook(name, resources string, extra ...string) string {
	return fmt.Sprintf(`{name: %s.example.test, admissionReviewVersions: [v1beta1], sideEffects: NoneOnDryRun, %s
  clientConfig: {service: {namespace: NAMESPACE, name: hook}}, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: NAMESPACE}},
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [%s]}]}`, name, strings.Join(extra, " "), resources)
}

func configuration(kind string, webhooks ...string) string {
	return fmt.Sprintf("apiVersion: admissionregistration.k8s.io/v1\nkind: %s\nmetadata: {name: example.test}\nwebhooks: [%s]\n", kind, strings.Join(webhooks, ", "))
}

func (w *world) warning(name string) string {
	return w.Expand("webhook " + name + ".example.test was skipped because its pods are simulated (Service NAMESPACE/hook runs no containers in the sandbox)")
}

// requireSkipped does not wait: a write returns only once the skipping has followed it.
func (w *world) requireSkipped(names ...string) {
	w.t.Helper()
	var want []string
	for _, name := range names {
		want = append(want, w.warning(name))
	}
	warnings, err := w.tryConfigMap("a", nil)
	require.NoError(w.t, err)
	require.ElementsMatch(w.t, want, warnings)
}

func (w *world) awaitRefusal(text string) {
	w.t.Helper()
	testenv.Until(w.t, "a request fails with "+text, func() bool {
		_, err := w.tryConfigMap("a", nil)
		return err != nil && strings.Contains(err.Error(), text)
	})
}

func TestOnlyRequestsThatAWebhookWouldHaveSeenAreWarned(t *testing.T) {
	w := newWorld(t)
	w.Apply(service, configuration(validating, webhook("secrets", "secrets"), webhook("picky", "configmaps",
		"objectSelector: {matchLabels: {check: 'yes'}},", `matchConditions: [{name: named, expression: "object.metadata.name != 'exempt'"}],`)))
	checked := map[string]string{"check": "yes"}
	for _, test := range []struct {
		why, name string
		labels    map[string]string
		want      []string
	}{
		{"all matches", "a", checked, []string{w.warning("picky")}},
		{"the object selector does not match", "a", nil, nil},
		{"its own condition is false", "exempt", checked, nil},
	} {
		warnings, err := w.tryConfigMap(test.name, test.labels)
		require.NoError(t, err, test.why)
		assert.Equal(t, test.want, warnings, test.why)
	}
	warnings, err := worldIn(t, w.Cluster).tryConfigMap("a", checked)
	require.NoError(t, err)
	assert.Empty(t, warnings, "another namespace")
}

func TestTheVeryNextRequestIsNeitherRefusedNorSilentlyAdmitted(t *testing.T) {
	w := newWorld(t)
	w.Apply(service)
	for range 10 {
		for _, kind := range []string{validating, mutating} {
			for _, policy := range []string{"failurePolicy: Ignore,", "failurePolicy: Fail,"} {
				config := w.Objects(configuration(kind, webhook("a", "configmaps", policy)))[0]
				body, err := config.MarshalJSON()
				require.NoError(t, err)
				api := w.client.AdmissionregistrationV1().RESTClient()
				resource := strings.ToLower(kind) + "s"
				require.NoError(t, api.Post().Resource(resource).SetHeader("Content-Type", "application/json").Body(body).Do(t.Context()).Error())
				w.requireSkipped("a")
				require.NoError(t, api.Delete().Resource(resource).Name(config.GetName()).Do(t.Context()).Error())
				testenv.Until(t, "the warning has ended", func() bool {
					warnings, err := w.tryConfigMap("a", nil)
					return err == nil && len(warnings) == 0
				})
			}
		}
	}
}

func TestAWebhookIsSkippedForAsLongAsItsServiceIsSimulated(t *testing.T) {
	t.Parallel()
	w := worldIn(t, testenv.Sandbox(t, sandbox.Options{}))
	w.Apply(configuration(validating, webhook("a", "configmaps")))
	declared := w.Get(validating, "example.test").Object["webhooks"]
	w.awaitRefusal(`service "hook" not found`)

	w.Apply(service)
	w.requireSkipped("a")

	w.Patch("Service", "hook", `{"spec": {"selector": null}}`)
	w.awaitRefusal("it has no selector")
	assert.Equal(t, declared, w.Get(validating, "example.test").Object["webhooks"])
	assert.Nil(t, w.Get(validating, warningCopy))

	w.Apply(service)
	require.NoError(t, w.Cluster.RestartAPIServer(t.Context()))
	w.requireSkipped("a")

	w.Delete(validating, warningCopy)
	w.Await(validating, warningCopy)

	w.Patch("Service", "hook", `{"spec": {"ports": [{"port": 8443}]}}`)
	w.awaitRefusal("failed calling webhook")
	w.Patch("Service", "hook", `{"spec": {"ports": [{"port": 443}]}}`)
	w.requireSkipped("a")

	w.Delete("Service", "hook")
	w.awaitRefusal(`service "hook" not found`)
}

func TestAWebhookThatIsGivenAURLIsCalled(t *testing.T) {
	w := newWorld(t)
	hook := w.NewWebhook()
	hook.Deny("not today")
	w.Apply(service, testenv.WidgetCRD, configuration(validating, webhook("check", "configmaps"), webhook("other", "configmaps")))
	w.requireSkipped("check", "other")

	w.Apply(hook.Configuration)
	assert.Nil(t, w.Get(validating, warningCopy))
	widget, err := w.Objects(testenv.Widget("w", 1))[0].MarshalJSON()
	require.NoError(t, err)
	testenv.Until(t, "the webhook denies a Widget", func() bool {
		err := w.client.CoreV1().RESTClient().Post().AbsPath("/apis", w.Group, "v1/namespaces", w.Namespace, "widgets").Param("dryRun", "All").
			SetHeader("Content-Type", "application/json").Body(widget).Do(t.Context()).Error()
		return err != nil && strings.Contains(err.Error(), "not today")
	})
}

func TestAWebhookDoesNotBlockItsOwnWorkload(t *testing.T) {
	w := newWorld(t)
	hook := strings.Replace(webhook("a", "pods, namespaces"), "[CREATE]", "[CREATE, UPDATE]", 1)
	w.Apply(service, configuration(validating, hook), deployment)
	w.Await("Deployment", "hook", testenv.HasCondition("Available", "True"))
	assert.Contains(t, w.run("", "kubectl", "label", "namespace", w.Namespace, "a=b"), "Warning: "+w.warning("a"))
}

func TestSkippingSurvivesEachWayToApply(t *testing.T) {
	kubectl := func(args ...string) func(*world, string) {
		return func(w *world, yaml string) { w.run(yaml, "kubectl", append(args, "-f", "-")...) }
	}
	helm := func(w *world, yaml string) {
		chart := w.t.TempDir()
		require.NoError(w.t, os.Mkdir(filepath.Join(chart, "templates"), 0o700))
		require.NoError(w.t, os.WriteFile(filepath.Join(chart, "Chart.yaml"), []byte("{apiVersion: v2, name: hook, version: 1.0.0}"), 0o600))
		require.NoError(w.t, os.WriteFile(filepath.Join(chart, "templates", "hook.yaml"), []byte(w.Expand(yaml)), 0o600))
		w.run("", "helm", "upgrade", "--install", "hook", chart)
	}
	for name, apply := range map[string]func(*world, string){
		"server-side apply": kubectl("apply", "--server-side"), "kubectl apply": kubectl("apply"), "Helm": helm,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.Apply(service)
			const condition = "matchConditions: [{name: own, expression: 'true'}],"
			first := configuration(validating, webhook("a", "configmaps", condition), webhook("b", "configmaps"))
			apply(w, first)
			w.requireSkipped("a", "b")
			written := w.Get(validating, warningCopy).GetResourceVersion()

			apply(w, first)
			w.requireSkipped("a", "b")
			assert.Equal(t, written, w.Get(validating, warningCopy).GetResourceVersion())

			apply(w, configuration(validating, webhook("a", "configmaps"), webhook("c", "configmaps", condition)))
			w.requireSkipped("a", "c")

			w.Delete(validating, "example.test")
			assert.Nil(t, w.Get(validating, warningCopy))
		})
	}
}

func TestAConfigurationWithTheLongestName(t *testing.T) {
	w := newWorld(t)
	name := strings.Repeat("a.", 150)[:252-len(w.Group)]
	name = strings.TrimSuffix(name, ".") + "." + w.Group
	w.Apply(service, strings.Replace(configuration(validating, webhook("a", "configmaps")), "name: example.test", "name: "+name, 1))
	w.requireSkipped("a")

	w.Delete(validating, name)
	left, err := w.client.AdmissionregistrationV1().ValidatingWebhookConfigurations().List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	for _, config := range left.Items {
		assert.NotContains(t, config.Name, name[:100])
	}
}
