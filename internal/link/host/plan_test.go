package host

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/crdlink/crdlink/internal/kube/hostroute"
	"github.com/crdlink/crdlink/internal/kube/manifest"
)

const install = `
{apiVersion: apps/v1, kind: Deployment, metadata: {name: op}, spec: {replicas: 2, template: {metadata: {labels: {app: op}}, spec: {containers: [
  {name: manager, ports: [{name: hook, containerPort: 9443}]}, {name: proxy, ports: [{containerPort: 8443}]}]}}}}
---
{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent}, spec: {template: {spec: {containers: [{name: agent}]}}}}
---
{apiVersion: v1, kind: Service, metadata: {name: op}, spec: {selector: {app: op}, ports: [{port: 443, targetPort: hook}, {port: 8443}, {port: 1, targetPort: 6443}]}}
---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: a.b.c}, spec: {conversion: {webhook: {clientConfig: {service: {namespace: ns, name: op}}}}}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: m}, webhooks: [
  {clientConfig: {service: {namespace: ns, name: op, port: 8443}}}, {clientConfig: {service: {namespace: other, name: op, port: 1}}}]}
---
{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.d}, spec: {service: {namespace: ns, name: op, port: 1}}}
`

func planOf(t *testing.T, run string, simulated bool) ([]Process, []manifest.Object, error) {
	objects, err := manifest.Read("install.yaml", []byte(install))
	require.NoError(t, err)
	request := Request{Namespace: "ns", Sandbox: simulated, Simulated: simulated, Ports: map[string]map[int32]int32{"": {9443: 19443}}}
	require.NoError(t, json.Unmarshal([]byte(run), &request.Run))
	return Plan(request, objects)
}

func TestAPlanFindsThePortsThatTheAPIServerCalls(t *testing.T) {
	processes, objects, err := planOf(t, `{"Deployments/op/manager": "m"}`, true)
	require.NoError(t, err)
	require.Len(t, processes, 1)
	assert.Equal(t, "deployment/op/manager", processes[0].Name)
	assert.Equal(t, []int32{9443, 6443}, processes[0].WebhookPorts)

	var record corev1.ConfigMap
	var service corev1.Service
	require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(objects[len(objects)-1].Object, &record))
	require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(objects[2].Object, &service))
	route, known := hostroute.Read(&record)
	require.True(t, known)
	for port, want := range map[int32]int32{443: 19443, 1: 6443, 8443: 0, 2: 0} {
		got, served := route.HostPort(&service, port)
		assert.Equal(t, want != 0, served, port)
		assert.True(t, !served || got == want, "%d leads to %d", port, got)
	}
}

func TestOnOtherClustersAWorkloadLosesItsPods(t *testing.T) {
	_, objects, err := planOf(t, `{"daemonset/agent": "a"}`, false)
	require.NoError(t, err)
	text, err := objects[1].MarshalJSON()
	require.NoError(t, err)
	assert.Contains(t, string(text), `"nodeSelector":{"crdlink.dev/runs-on-host":"true"}`)
	assert.Len(t, objects, 6)

	_, _, err = planOf(t, `{"deployment/op/manager": "m"}`, false)
	assert.ErrorContains(t, err, "CustomResourceDefinition a.b.c calls deployment/op/manager through Service op")
	assert.ErrorContains(t, err, "image_deps")
}

func TestAWrongKeyOfRunListsTheRightOnes(t *testing.T) {
	for run, want := range map[string]string{
		`{}`:                      "choose from 'deployment/op/manager', 'deployment/op/proxy', 'daemonset/agent'",
		`{"op": "m"}`:             "there is no such workload; choose from",
		`{"s/op/manager": "m"}`:   "there is no such workload",
		`{"deployment/op": "m"}`:  "name one of its containers; choose from 'deployment/op/manager', 'deployment/op/proxy'",
		`{"daemonset/agent": []}`: "its command is empty",
		`{"daemonset/agent": "a", "daemonset/agent/agent": "b"}`: "another key names the same container",
	} {
		_, _, err := planOf(t, run, true)
		assert.ErrorContains(t, err, want, run)
	}
}

func TestArgumentsFollowAnyCommand(t *testing.T) {
	for written, want := range map[string]string{
		`["m", "-v"]`:                `m|-v|a b`,
		`"m -v\n"`:                   `/bin/sh|-c|m -v "$@"|sh|a b`,
		`"m \"$@\" | tee log"`:       `/bin/sh|-c|m "$@" | tee log|sh|a b`,
		`["/go/dlv", "exec", "m"]`:   `/go/dlv|exec|m|--|a b`,
		`["dlv", "exec", "m", "--"]`: `dlv|exec|m|--|a b`,
	} {
		var command Command
		require.NoError(t, json.Unmarshal([]byte(written), &command))
		assert.Equal(t, want, strings.Join(command.followedBy([]string{"a b"}), "|"))
	}
}
