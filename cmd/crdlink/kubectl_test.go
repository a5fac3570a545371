//go:build long

package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/crdlink/crdlink/internal/testenv"
)

// comparison applies the same YAML with kubectl in one namespace, and with crdlink in another.
type comparison struct{ ours, theirs shell }

func newComparison(s shell) comparison {
	s.Apply(gadgetCRD, gadget(""))
	s.Delete("Gadget", "g")
	return comparison{s, s.twin()}
}

// step requires kubectl's result. Where kubectl refuses an edit, or leaves something of the old object behind, that of creating it afresh counts too.
func (c comparison) step(yaml string) {
	c.ours.T.Helper()
	kubectl := c.theirs.kubectlApply(yaml)
	c.ours.run("apply --name app --wait=false -f -", yaml).Succeeds()
	got := c.ours.stored(yaml)
	if kubectl.Wait() == 0 && got == c.theirs.stored(yaml) {
		return
	}
	require.Equal(c.ours.T, c.ours.created(yaml), got, "after\n%s\nkubectl has\n%s", yaml, c.theirs.stored(yaml))
}

// handOver has kubectl apply on both sides, and then a row take the objects as they are.
func (c comparison) handOver(yaml string, flags ...string) {
	c.ours.tool("kubectl", yaml, append([]string{"apply", "-f", "-"}, flags...)...).Succeeds()
	c.step(yaml)
}

func TestEditsEndAsWithKubectl(t *testing.T) {
	t.Parallel()
	const level = "{name: LEVEL, value: info}, {name: OTHER, value: x}"
	for name, c := range map[string]struct {
		edits []string
		// last is in the result, and gone is not. They make sure that the two do not agree on a wrong one.
		last, gone string
	}{
		"repeated variables": {edits: []string{
			deployment("", "env: ["+level+", {name: LEVEL, value: debug}]"), deployment("", "env: ["+level+", {name: LEVEL, value: trace}]"), deployment("", "env: ["+level+"]"),
		}, last: "info", gone: "trace"},
		"variables that come to be repeated": {edits: []string{deployment("", "env: ["+level+"]"), deployment("", "env: ["+level+", {name: LEVEL, value: debug}]")}, last: "debug"},
		"one port with two names":            {edits: []string{deployment("", "ports: [{name: a, containerPort: 80}, {name: b, containerPort: 80}]")}, last: "name: b"},
		"one port for two protocols": {edits: []string{
			service("ports: [{name: a, port: 53}, {name: b, port: 53, protocol: UDP}]"), service("ports: [{name: b, port: 53, protocol: UDP}]"),
		}, last: "UDP", gone: "TCP"},
		"nulls in a custom resource": {edits: []string{
			gadget("extras: null, config: null, size: null, parts: [{name: a, tags: null}]"), gadget("extras: [a], config: {a: b}, size: 4"), gadget("extras: null, config: null, size: null"),
		}, last: "size: 1", gone: "extras"},
		"an emptied map and list":   {edits: []string{gadget("config: {a: b}, parts: [{name: a}]"), gadget("config: {}, parts: []"), gadget("config: {}, parts: []")}, last: "config: {}"},
		"nothing but an empty list": {edits: []string{gadget("size: 2"), gadget("extras: null, parts: []"), gadget("parts: []"), gadget("size: 3")}, last: "size: 3", gone: "parts"},
		"an emptied map of a built-in kind": {edits: []string{
			deployment("", "securityContext: {runAsUser: 1}"), deployment("", "securityContext: {}"),
		}, last: "securityContext: {}\n        termination"},
		"nulls in a built-in kind":  {edits: []string{deployment("replicas: 2,", "env: ["+level+"]"), deployment("replicas: null,", "env: null, resources: null")}, gone: "LEVEL"},
		"a key leaves stringData":   {edits: []string{secret("stringData: {a: b, old: c}"), secret("stringData: {a: b}")}, last: "a: Yg==", gone: "old"},
		"a key moves to data":       {edits: []string{secret("stringData: {a: b}"), secret("data: {a: Yw==}")}, last: "a: Yw=="},
		"a strategy with no limits": {edits: []string{deployment("", ""), deployment("strategy: {type: Recreate},", ""), deployment("", "")}, last: "RollingUpdate"},
		"a probe of another sort": {edits: []string{
			deployment("", "livenessProbe: {httpGet: {port: 80}}"), deployment("", "livenessProbe: {exec: {command: [ok]}}"),
		}, last: "exec", gone: "httpGet"},
		"a value from elsewhere": {edits: []string{
			deployment("", "env: [{name: A, value: b}]"), deployment("", "env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]"), deployment("", "env: [{name: A, value: c}]"),
		}, last: "value: c", gone: "valueFrom"},
		"a Service of another type": {edits: []string{
			service("type: LoadBalancer, ports: [{port: 80}]"), service("type: ClusterIP, ports: [{port: 80}]"), service("type: ExternalName, externalName: db.example.invalid"),
		}, last: "ExternalName"},
		"a null among data":             {edits: []string{secret("stringData: {a: b, unset: null}")}, last: "a: Yg==", gone: "unset"},
		"a key that is called caBundle": {edits: []string{object("ConfigMap", "c", "", "data: {caBundle: old.pem}"), object("ConfigMap", "c", "", "data: {caBundle: new.pem}")}, last: "new.pem"},
		"a Job's arguments":             {edits: []string{job("j", "", "", "one"), job("j", "", "", "two")}, last: "two"},
	} {
		for _, first := range []string{"a row", "kubectl", "kubectl --server-side"} {
			if first == "kubectl --server-side" && (strings.Contains(name, "null") || strings.Contains(name, "repeated variables") || strings.Contains(name, "two names")) {
				continue // it refuses those
			}
			t.Run(name+", first applied by "+first, func(t *testing.T) {
				both := newComparison(newShell(t))
				if first != "a row" {
					both.handOver(c.edits[0], strings.Fields(first)[1:]...)
				}
				for _, yaml := range c.edits {
					both.step(yaml)
				}
				result := both.ours.stored(c.edits[0])
				assert.Contains(t, result, c.last)
				if c.gone != "" {
					assert.NotContains(t, result, c.gone)
				}
			})
		}
	}
}

// drawProject returns a Deployment, a Service, a Secret and a custom resource, each with some of many fields.
func drawProject(rt *rapid.T) string {
	pick := func(choices ...string) string {
		return rapid.SampledFrom(append([]string{""}, choices...)).Draw(rt, "field")
	}
	list := func(name string, items ...string) string {
		return pick(name+": null,", name+": ["+strings.Join(rapid.SliceOfN(rapid.SampledFrom(items), 1, 4).Draw(rt, name), ", ")+"],")
	}
	return strings.Join([]string{
		deployment(
			pick("replicas: 0,", "replicas: 2,")+pick("strategy: {type: Recreate},", "strategy: {rollingUpdate: {maxSurge: 1}},", "strategy: {},")+pick("minReadySeconds: 1,"),
			list("env", "{name: A, value: '1'}", "{name: A, value: '2'}", "{name: B, value: $(A)}", "{name: C}", "{name: B, valueFrom: {fieldRef: {fieldPath: metadata.name}}}")+
				list("ports", "{containerPort: 80}", "{containerPort: 53, protocol: UDP}", "{containerPort: 53}")+list("args", "a", "b")+
				pick("readinessProbe: {httpGet: {port: 80}},", "readinessProbe: {tcpSocket: {port: 80}, periodSeconds: 3},")+
				pick("resources: {limits: {cpu: 1}},", "resources: {requests: {memory: 1Mi}},", "resources: {},")),
		service(pick("type: NodePort,", "type: ClusterIP,") + pick("sessionAffinity: ClientIP,", "sessionAffinity: None,") +
			rapid.SampledFrom([]string{"ports: [{port: 80}]", "ports: [{name: a, port: 80, targetPort: 81}, {name: b, port: 82}]", "ports: [{name: b, port: 83}]"}).Draw(rt, "ports")),
		secret(pick("stringData: {a: x},", "stringData: {a: z, b: z},") + pick("data: {b: Yg==},", "data: {c: Yg==},")),
		gadget(list("extras", "a", "b") + pick("size: 2,", "size: null,") + pick("config: {a: b},", "config: {c: d},", "config: null,", "config: {},") +
			pick("parts: [{name: a, tags: [x]}, {name: b}],", "parts: [{name: b, tags: null}],", "parts: [],")),
	}, "\n---\n")
}

func TestSequencesOfEditsEndAsWithKubectl(t *testing.T) {
	testenv.CostlyProperty(t, 6, func(rt *rapid.T) {
		both := newComparison(shell{testenv.NewWorld(testenv.Case(t, rt), shared.Cluster(t)), t.TempDir()})
		if rapid.Bool().Draw(rt, "kubectl comes first") {
			yaml := drawProject(rt)
			both.ours.kubectlApply(yaml).Succeeds()
			both.ours.run("apply --name app --wait=false -f -", yaml).Succeeds()
		}
		for range 5 {
			yaml := drawProject(rt)
			kubectl := both.theirs.kubectlApply(yaml)
			both.ours.run("apply --name app --wait=false -f -", yaml).Succeeds()
			kubectl.Wait() // it refuses some edits of repeated keys
			for document := range strings.SplitSeq(yaml, "\n---\n") {
				if got := both.ours.stored(document); got != both.theirs.stored(document) {
					require.Equal(rt, both.ours.created(document), got, "after\n%s\nkubectl has\n%s", document, both.theirs.stored(document))
				}
			}
		}
	})
}
