package stages_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
	"github.com/crdlink/crdlink/internal/sandbox"
	"github.com/crdlink/crdlink/internal/testenv"
)

var (
	strimzi   = schema.GroupVersion{Group: "kafka.strimzi.io", Version: "v1"}
	kafkas    = strimzi.WithResource("kafkas")
	nodePools = strimzi.WithResource("kafkanodepools")
	crds      = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
)

func definition(group, kind, plural, versionFields string) string {
	return `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: ` + plural + `.` + group + `}
spec:
  group: ` + group + `
  scope: Namespaced
  names: {kind: ` + kind + `, plural: ` + plural + `}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}, ` + versionFields + `}
`
}

func (w world) applyFile(path string) {
	w.Helper()
	data, err := os.ReadFile(path)
	require.NoError(w, err)
	w.apply(string(data))
}

func (w world) installStandIn() {
	w.Helper()
	w.applyFile(filepath.Join(testenv.Root(), "extensions/kafka/standin/operator.yaml"))
	w.applyFile(filepath.Join(testenv.Root(), "extensions/kafka/standin/stages.yaml"))
}

func (w world) awaitKafkaPods(cluster string, want ...string) {
	w.Helper()
	w.eventually(func(c *assert.CollectT) {
		list, err := w.in(pods).List(w.Context(), metav1.ListOptions{
			LabelSelector: "strimzi.io/kind=Kafka,strimzi.io/name,crdlink.dev/simulated=true,strimzi.io/cluster=" + cluster,
		})
		require.NoError(c, err)
		var names []string
		for _, pod := range list.Items {
			names = append(names, pod.GetName())
		}
		assert.ElementsMatch(c, want, names)
	})
}

func (w world) awaitKafkaWaiting(cluster, message string) {
	w.Helper()
	w.await(kafkas, cluster, func(c *assert.CollectT, kafka map[string]any) {
		assert.Contains(c, objects.String(condition(kafka, "NotReady"), "message"), message)
		assert.Equal(c, "Creating", condition(kafka, "NotReady")["reason"])
		assert.Nil(c, condition(kafka, "Ready"))
	})
}

func TestKafkaStandIn(t *testing.T) {
	operator := sharedWorld(t)
	operator.apply(definition(strimzi.Group, "KafkaUser", "kafkausers", "subresources: {status: {}}"))
	operator.installStandIn()
	operator.awaitCondition(crds, "kafkas.kafka.strimzi.io", "Established", "True")

	t.Run("a CRD that was there is not overwritten", func(t *testing.T) {
		w := sharedWorld(t)
		crd := w.awaitField(crds, "kafkausers.kafka.strimzi.io", 1, "metadata", "generation")
		assert.Empty(t, crd.GetLabels())
	})

	t.Run("groups start in turn, follow edits and go with the Kafka", func(t *testing.T) {
		w := sharedWorld(t)
		w.stage("hold", `
  resourceRef: {kind: Pod}
  selector:
    matchExpressions: [{key: '.metadata | .namespace + "/" + .name', operator: In, values: [NAMESPACE/cluster-zookeeper-1]}]
  weight: 1`)
		w.apply(`
apiVersion: kafka.strimzi.io/v1beta1
kind: Kafka
metadata: {name: cluster}
spec:
  kafka: {version: 2.4.0, replicas: 1}
  zookeeper: {replicas: 3}
  entityOperator: {topicOperator: {}, userOperator: {}}`)
		zookeepers := []string{"cluster-zookeeper-0", "cluster-zookeeper-1", "cluster-zookeeper-2"}
		w.awaitKafkaPods("cluster", zookeepers...)
		w.await(configMaps, "cluster-simulated-operator", func(c *assert.CollectT, reports map[string]any) {
			assert.Contains(c, objects.String(reports, "data", "group.cluster-zookeeper"), `"ready":false`)
		})
		w.awaitKafkaWaiting("cluster", "cluster-zookeeper")
		w.awaitKafkaPods("cluster", zookeepers...)

		released := time.Now()
		w.delete(stageResource, w.namespace+"-hold")
		w.awaitCondition(kafkas, "cluster", "Ready", "True")
		t.Logf("Ready %s after the last ZooKeeper was released", time.Since(released))
		var previous string
		for _, name := range []string{"cluster-zookeeper-1", "cluster-kafka-0", "cluster-entity-operator-0"} {
			pod, err := w.in(pods).Get(t.Context(), name, metav1.GetOptions{})
			require.NoError(t, err)
			require.Equal(t, "True", condition(pod.Object, "Ready")["status"], name)
			assert.GreaterOrEqual(t, objects.String(pod.Object, "metadata", "creationTimestamp"), previous, name)
			previous = objects.String(condition(pod.Object, "Ready"), "lastTransitionTime")
		}

		w.patch(kafkas, "cluster", `{"spec": {"kafka": {"replicas": 2}, "zookeeper": {"replicas": 1}, "entityOperator": null}}`)
		kafka := w.awaitCondition(kafkas, "cluster", "Ready", "True")
		assert.EqualValues(t, 2, objects.Field(kafka.Object, "status", "observedGeneration"))
		w.awaitKafkaPods("cluster", "cluster-zookeeper-0", "cluster-kafka-0", "cluster-kafka-1")

		w.patch(pods, "cluster-kafka-1", `{"metadata": {"annotations": {"crdlink.dev/manual-status": "true"}}}`)
		w.patch(pods, "cluster-kafka-1", `{"status": {"conditions": [{"type": "Ready", "status": "False"}]}}`, "status")
		w.awaitKafkaWaiting("cluster", "cluster-kafka")

		w.delete(kafkas, "cluster")
		w.awaitKafkaPods("cluster")
		w.awaitGone(configMaps, "cluster-simulated-operator")
	})

	t.Run("a KRaft cluster follows its node pools", func(t *testing.T) {
		w := sharedWorld(t)
		w.apply("{apiVersion: kafka.strimzi.io/v1, kind: Kafka, metadata: {name: events}, spec: {kafka: {}}}")
		w.awaitKafkaWaiting("events", "KafkaNodePool")
		for _, name := range []string{"a", "b"} {
			w.apply("{apiVersion: kafka.strimzi.io/v1, kind: KafkaNodePool, metadata: {name: " + name + ", labels: {strimzi.io/cluster: events}}, spec: {replicas: 2, roles: [broker]}}")
		}
		w.awaitField(nodePools, "b", map[string]any{
			"observedGeneration": int64(1), "replicas": int64(2), "nodeIds": []any{int64(2), int64(3)}, "roles": []any{"broker"},
		}, "status")
		w.awaitCondition(kafkas, "events", "Ready", "True")
		w.awaitKafkaPods("events", "events-a-0", "events-a-1", "events-b-2", "events-b-3")

		w.patch(nodePools, "b", `{"spec": {"replicas": 1}}`)
		w.awaitField(nodePools, "b", 2, "status", "observedGeneration")
		w.awaitKafkaPods("events", "events-a-0", "events-a-1", "events-b-2")
		w.delete(nodePools, "b")
		w.awaitKafkaPods("events", "events-a-0", "events-a-1")
		w.awaitCondition(kafkas, "events", "Ready", "True")
	})

	t.Run("topics and users become Ready", func(t *testing.T) {
		w := sharedWorld(t)
		for kind, plural := range map[string]string{"KafkaTopic": "kafkatopics", "KafkaUser": "kafkausers"} {
			w.apply("{apiVersion: kafka.strimzi.io/v1, kind: " + kind + ", metadata: {name: orders}, spec: {}}")
			w.awaitCondition(strimzi.WithResource(plural), "orders", "Ready", "True")
			w.patch(strimzi.WithResource(plural), "orders", `{"spec": {"edited": true}}`)
			w.awaitField(strimzi.WithResource(plural), "orders", 2, "status", "observedGeneration")
		}
	})
}

func TestKafkaStandInOnStrimzisOwnCRDs(t *testing.T) {
	t.Parallel()
	install, example := testenv.Shared(t, "strimzi/install.yaml"), testenv.Shared(t, "strimzi/kafka-single-node.yaml")
	w := newWorld(t, testenv.Sandbox(t, sandbox.Options{}))
	output, _ := w.tryKubectl("", "apply", "--server-side", "--selector=strimzi.io/crd-install", "-f", install)
	require.Contains(t, output, "kafkas.kafka.strimzi.io serverside-applied")
	w.installStandIn()
	w.applyFile(example)
	w.awaitField(nodePools, "dual-role", []any{int64(0)}, "status", "nodeIds")
	w.awaitCondition(kafkas, "my-cluster", "Ready", "True")
	w.awaitKafkaPods("my-cluster", "my-cluster-dual-role-0", "my-cluster-entity-operator-0")
	w.awaitField(crds, "kafkas.kafka.strimzi.io", 1, "metadata", "generation")
}
