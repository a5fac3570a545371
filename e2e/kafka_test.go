package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/testenv"
)

const (
	kafkaKind = "kafka.strimzi.io/v1/Kafka"
	poolKind  = "kafka.strimzi.io/v1/KafkaNodePool"
)

func sharedText(t *testing.T, name string) string {
	text, err := os.ReadFile(testenv.Shared(t, name))
	require.NoError(t, err)
	return string(text)
}

// strimziProject has Strimzi's real install files, whose text must not be touched.
func strimziProject(t *testing.T, scenario string) *project {
	install := sharedText(t, "strimzi/install.yaml")
	p := newProjectAlone(t, scenario)
	require.NoError(t, os.WriteFile(p.dir+"/install.yaml", []byte(install), 0o644))
	return p
}

func TestTheStandInRunsAKafkaWithZooKeepers(t *testing.T) {
	p := newProjectAlone(t, "kafka-zookeeper")
	tilt := p.ci()
	tilt.AwaitOutput("strimzi", "simulated")
	for _, pod := range []string{"cluster-zookeeper-", "cluster-kafka-0", "cluster-entity-operator-"} {
		tilt.AwaitOutput("cluster │", "Pod kafka/"+pod, "ready: running")
	}
	tilt.Succeeds()
	assert.Equal(t, 6, strings.Count(p.appSaw(), "phase: Running"), "three ZooKeepers, a broker, the entity operator and the operator")
	assert.Contains(t, p.appSaw(), "type: Ready")
}

func TestStrimzisOwnFilesComeUpInEitherOrder(t *testing.T) {
	t.Parallel()
	for _, reversed := range []string{"", "yes"} {
		t.Run("reversed="+reversed, func(t *testing.T) {
			p := strimziProject(t, "strimzi")
			p.write("kafka.yaml", sharedText(t, "strimzi/kafka-single-node.yaml"))
			p.env = append(p.env, "REVERSED="+reversed)
			tilt := p.ci()
			kafka := p.In("kafka")

			kafka.Report(kafkaKind, "my-cluster", "NotReady=True", "creating the brokers")
			tilt.AwaitOutput("cluster │", "NotReady=True", "creating the brokers")
			pool := kafka.Await(poolKind, "dual-role")
			kafka.Apply(testenv.Pod{Name: "my-cluster-dual-role-0", Owner: pool}.String())
			tilt.AwaitOutput("cluster │", "[simulated] pod kafka/my-cluster-dual-role-0")
			kafka.Patch(poolKind, "dual-role", `{"status": {"observedGeneration": 1, "replicas": 1, "nodeIds": [0]}}`, "status")
			kafka.Report(kafkaKind, "my-cluster", "Ready=True", "all is well")
			tilt.Succeeds()
			assert.Contains(t, p.appSaw(), "all is well")
		})
	}
}

func TestStrimziNoLongerServesV1beta1(t *testing.T) {
	p := strimziProject(t, "strimzi")
	p.write("kafka.yaml", "{apiVersion: kafka.strimzi.io/v1beta1, kind: Kafka, metadata: {name: cluster}}")
	assert.True(t, p.ci().Fails().Printed("cluster │", "version v1beta1 is not served; only kafka.strimzi.io/v1 is served"))
}

func TestAStrimziReleaseIsDownloadedOnceAndBoundToItsNamespace(t *testing.T) {
	p := newProject(t, "one-row")
	var downloads atomic.Int32
	releases := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/1.2.0/strimzi-cluster-operator-1.2.0.yaml" {
			http.NotFound(w, r)
			return
		}
		downloads.Add(1)
		fmt.Fprint(w, `# A stand-in for the release that defines kafkas.kafka.strimzi.io.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
subjects:
  - kind: ServiceAccount
    name: operator
    namespace: myproject
`)
	}))
	defer releases.Close()
	p.env = append(p.env, "CRDLINK_STRIMZI_RELEASES="+releases.URL)
	p.tiltfile("load('CHECKOUT/extensions/kafka/Tiltfile', 'strimzi')", "strimzi(namespace='NAMESPACE', simulated=False)")

	p.ci().Succeeds()
	binding := p.Get("rbac.authorization.k8s.io/v1/RoleBinding", "operator")
	assert.Contains(t, fmt.Sprint(binding.Object["subjects"]), "namespace:"+p.Namespace)
	p.down().Succeeds()
	assert.EqualValues(t, 1, downloads.Load())

	p.edit("Tiltfile", "simulated=False", "simulated=False, version='9.9.9'")
	assert.Contains(t, p.ci().Fails().Output(), "cannot get Strimzi from "+releases.URL+"/9.9.9/")
}
