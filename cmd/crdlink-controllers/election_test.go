package main

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/crdlink/crdlink/internal/testenv"
)

func TestAStandbyTakesOverFromALeaderThatIsKilled(t *testing.T) {
	t.Parallel()
	w := testenv.NewWorld(t, shared.Cluster(t))
	w.InstallController("rolegroups", "workloads.x-k8s.io")
	kubeconfig := w.Deploy("rolegroups")
	containers, _, _ := unstructured.NestedSlice(w.In("crdlink-rolegroups").Get("Deployment", "crdlink-rolegroups").Object, "spec", "template", "spec", "containers")
	command, _, _ := unstructured.NestedStringSlice(containers[0].(map[string]any), "command")
	args, _, _ := unstructured.NestedStringSlice(containers[0].(map[string]any), "args")
	replica := func() *testenv.Process {
		health, metrics := freeAddress(t), freeAddress(t)
		line := strings.NewReplacer(":8081", health, ":8080", metrics).Replace(strings.Join(append(command[1:], args...), " "))
		p := launch(t, append(strings.Fields(line), "--kubeconfig", kubeconfig)...)
		for _, url := range []string{health + "/healthz", health + "/readyz", metrics + "/metrics"} {
			testenv.Until(t, url+" answers", func() bool { return status(http.DefaultClient, "http://"+url) == http.StatusOK })
		}
		return p
	}
	group := func(name string) {
		w.Apply(`{apiVersion: workloads.x-k8s.io/v1alpha2, kind: RoleBasedGroup, metadata: {name: ` + name + `},
			spec: {roles: [{name: r, standalonePattern: {template: {spec: {containers: [{name: c, image: i}]}}}}]}}`)
		w.Await("Pod", name+"-r-0")
	}

	leader, standby := replica(), replica()
	group("first")
	require.True(t, leader.Printed("Running"))
	require.True(t, standby.Printed("Standing by"))
	require.False(t, standby.Printed("Running"))

	leader.Kill()
	group("second")
	standby.AwaitOutput("Running")
	assert.NotContains(t, leader.Output()+standby.Output(), "forbidden")
}
