//go:build long

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/crdlink/crdlink/internal/testenv"
)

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
