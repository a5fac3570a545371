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
