package runners_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func selecting(selector, labels string) string {
	return object("RunnerDeployment", "pool", "selector: {"+selector+"}, template: {metadata: {labels: {tier: ci, "+labels+"}}, spec: {"+inApp+"}}")
}

func TestAPIServerRefusesAnInvalidSpecByItsField(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, c := range []struct{ yaml, want string }{
		{solo(""), "exactly one of enterprise, organization and repository"},
		{solo(inApp + ", organization: acme"), "exactly one of"},
		{solo("repository: app"), "spec.repository"},
		{solo("organization: acme/app"), "spec.organization"},
		{pool(1, "enterprise: a/b"), "spec.template.spec.enterprise"},
		{solo(inApp + `, labels: [gpu, ""]`), "spec.labels[1]"},
		{solo(inApp + `, labels: ["a,b"]`), "spec.labels[0]"},
		{solo(inApp + ", imagePullPolicy: Sometimes"), "spec.imagePullPolicy"},
		{solo(inApp + ", volumeSizeLimit: 0"), "spec.volumeSizeLimit"},
		{pool(1, inApp+", volumeSizeLimit: 0Gi, dockerEnabled: true"), "spec.template.spec.volumeSizeLimit"},
		{solo(inApp + ", containerMode: dind"), "spec.containerMode"},
		{solo(inApp + ", containerMode: kubernetes"), "spec.workVolumeClaimTemplate"},
		{runnerSet(1, inApp+", containerMode: kubernetes, workVolumeClaimTemplate: {storageClassName: a}"), "spec.workVolumeClaimTemplate.accessModes: Required"},
		{runnerSet(1, "group: none"), "exactly one of"},
		{runnerSet(-1, inApp), "spec.replicas"},
		{runnerSet(1, inApp+", volumeSizeLimit: 0"), "spec.volumeSizeLimit"},
		{object("RunnerSet", "pool", inApp), "spec.template"},
		{pool(-1, inApp), "spec.replicas"},
		{object("RunnerReplicaSet", "set", "replicas: 2147483648, template: {spec: {"+inApp+"}}"), "spec.replicas"},
		{object("RunnerDeployment", "pool", "effectiveTime: '2026-01-02t00:00:00z', template: {spec: {"+inApp+"}}"), "spec.effectiveTime"},
		{selecting("matchLabels: {team: a}", ""), "spec.selector"},
		{object("RunnerReplicaSet", "set", "selector: {matchLabels: {team: a}}, template: {spec: {"+inApp+"}}"), "spec.selector"},

		{object("RunnerDeployment", "pool", "effectiveTime: '2026-01-02T00:00:00Z', template: {spec: {"+inApp+"}}"), ""},
		{solo(inApp + ", volumeSizeLimit: 1Gi"), ""},
		{solo(inContainerMode + ", volumeSizeLimit: 0"), ""},
		{solo(inApp + ", containerMode: '', workVolumeClaimTemplate: {storageClassName: a}"), ""},
		{runnerSet(1, inApp+", podManagementPolicy: Parallel, updateStrategy: {type: OnDelete}, ordinals: {start: 1}, minReadySeconds: 1"), ""},
		{solo(inApp + ", volumeSizeLimit: 0, dockerEnabled: false"), ""},
		{solo(inApp + ", volumeSizeLimit: 0, dockerdWithinRunnerContainer: true"), ""},
		{selecting("matchLabels: {team: a, runner-deployment-name: pool}", "team: a"), ""},
		{object("RunnerDeployment", "pool", "replicas: null, selector: null, effectiveTime: null, template: {spec: {"+inApp+"}}"), ""},
	} {
		object := r.Objects(c.yaml)[0].Unstructured
		object.SetNamespace(r.Namespace)
		created := r.client.Create(t.Context(), object.DeepCopy(), client.DryRunAll)
		applied := r.client.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(object), client.DryRunAll, client.FieldOwner("test"))
		for _, err := range []error{created, applied} {
			if c.want == "" {
				assert.NoError(t, err, c.yaml)
			} else {
				assert.ErrorContains(t, err, c.want, c.yaml)
			}
		}
	}
}

func TestWhatTheSchemaCannotRefuseStallsUntilMended(t *testing.T) {
	r := simulated(t)
	for want, yaml := range map[string]string{
		"spec.selector: Invalid value: must match": selecting("matchLabels: {team: a}", "team: b"),
		"spec.selector":                   selecting("matchExpressions: [{key: team, operator: Exists}]", ""),
		"spec.template.metadata.labels":   selecting("", "team: 'a b'"),
		"volumeMounts[0].name: Not found": pool(1, inApp+", volumeMounts: [{name: absent, mountPath: /absent}]"),
	} {
		r.Apply(yaml)
		assert.True(t, meta.IsStatusConditionTrue(r.awaitReason(deploymentKind, "pool", "InvalidSpec", want), "Stalled"))
	}
	r.Apply(pool(1, inApp))
	assert.Len(t, r.awaitReason(deploymentKind, "pool", "Available"), 1)

	long := strings.Repeat("a", 64)
	r.Apply(object("RunnerDeployment", long, "template: {spec: {"+inApp+"}}"))
	r.awaitReason(deploymentKind, long, "InvalidSpec", "metadata.name")
}

func TestSpecThatGoCannotDecodeStallsOnlyItsOwnObject(t *testing.T) {
	r := withSolo(t)
	const port = ", sidecarContainers: [{name: a, image: a, readinessProbe: {tcpSocket: {port: 2147483648}}}]"
	r.Apply(solo(inApp+port), object("RunnerDeployment", "odd", "template: {spec: {"+inApp+", resources: {limits: {cpu: '1e1.5'}}}}"))
	r.awaitReason(runnerKind, "solo", "InvalidSpec", "2147483648")
	r.awaitReason(deploymentKind, "odd", "InvalidSpec", "spec.template.spec")
	r.start().Apply(pool(0, inApp))
	r.awaitReason(deploymentKind, "pool", "Available")
	assert.Contains(t, r.Get(runnerKind, "solo").Object["spec"], "sidecarContainers", "the spec was overwritten")
	r.requireAlive("solo")
	r.Delete(runnerKind, "solo")
	r.awaitRemoved("solo")
}

func TestInvalidSpecKeepsThePodAndDoesNotHoldTheFinalizer(t *testing.T) {
	r := withSolo(t)
	r.Apply(solo("repository: acme/.."))
	r.awaitReason(runnerKind, "solo", "InvalidSpec")
	r.requireAlive("solo")
	r.Delete(runnerKind, "solo")
	r.awaitRemoved("solo")
}
