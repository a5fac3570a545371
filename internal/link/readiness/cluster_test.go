package readiness

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	"github.com/crdlink/crdlink/internal/sandbox"
	"github.com/crdlink/crdlink/internal/testenv"
)

// The fixtures say what we believe the controllers write. This asks them.
func TestBuiltInKindsAsRealControllersLeaveThem(t *testing.T) {
	client, err := dynamic.NewForConfig(testenv.Sandbox(t, sandbox.Options{}).Config)
	require.NoError(t, err)
	workload := func(name, spec, pod string) string {
		return "{metadata: {name: " + name + "}, spec: {" + spec + " selector: {matchLabels: {app: " + name + "}}, " +
			"template: {metadata: {labels: {app: " + name + "}}, spec: {" + pod + " containers: [{name: app, image: app}]}}}}"
	}
	crd := func(plural string) string {
		return "{metadata: {name: " + plural + ".example.com}, spec: {group: example.com, scope: Cluster, names: {kind: Widget, plural: " + plural + "}, " +
			"versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}"
	}
	const crdKind = "CustomResourceDefinition.apiextensions.k8s.io"
	for _, c := range []struct {
		kind, object string
		want         Verdict
		says         string
	}{
		{crdKind, crd("widgets"), Ready, "Established"},
		{crdKind, crd("gadgets"), Failed, "already in use"},
		{"Deployment.apps", workload("web", "replicas: 2,", ""), Ready, "2/2 pods ready"},
		{"Deployment.apps", workload("paused", "paused: true,", ""), Waiting, "paused"},
		{"Deployment.apps", workload("refused", "", "priorityClassName: absent,"), Failing, "absent"},
		{"Deployment.apps", workload("late", "progressDeadlineSeconds: 1,", "nodeSelector: {a: b},"), Failed, "ProgressDeadlineExceeded"},
		{"StatefulSet.apps", workload("db", "updateStrategy: {type: OnDelete},", ""), Ready, "1/1 pods ready"},
		{"DaemonSet.apps", workload("agent", "", ""), Ready, "pods ready"},
		{"Job.batch", "{metadata: {name: once}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: app, image: app}]}}}}", Ready, "completed"},
		{"Pod", "{metadata: {name: lost}, spec: {nodeSelector: {a: b}, containers: [{name: app, image: app}]}}", Waiting, "Unschedulable: 0/"},
		{"Service", "{metadata: {name: web}, spec: {type: LoadBalancer, ports: [{port: 80}]}}", Ready, "no external address"},
		{"APIService.apiregistration.k8s.io", "{metadata: {name: v1.example.org}, spec: {group: example.org, version: v1, groupPriorityMinimum: 1, " +
			"versionPriority: 1, service: {namespace: default, name: absent}}}", Waiting, "ServiceNotFound"},
	} {
		obj := object(t, c.kind, c.object)
		resource, _ := meta.UnsafeGuessKindToResource(obj.GroupVersionKind())
		namespace := "default"
		if c.kind == crdKind || obj.GetKind() == "APIService" {
			namespace = ""
		}
		objects := client.Resource(resource).Namespace(namespace)
		_, err := objects.Create(t.Context(), obj, metav1.CreateOptions{})
		require.NoError(t, err)
		require.EventuallyWithT(t, func(collect *assert.CollectT) {
			live, err := objects.Get(t.Context(), obj.GetName(), metav1.GetOptions{})
			require.NoError(collect, err)
			result := (&Judge{}).Object(live, nil)
			assert.Equal(collect, c.want, result.Verdict, result.Message)
			assert.Contains(collect, result.Message, c.says)
		}, time.Minute, 100*time.Millisecond, "%s %s", c.kind, obj.GetName())
	}
}
