package plan

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
	"github.com/crdlink/crdlink/controllers/runners/internal/runnerpod"
)

const containerMode = "containerMode: kubernetes, workVolumeClaimTemplate: {storageClassName: a, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"

func runnerSet(t *testing.T, name, spec string, commonLabels ...string) Pool {
	set := &v1alpha1.RunnerSet{}
	require.NoError(t, yaml.Unmarshal([]byte("{metadata: {name: "+name+"}, spec: {repository: acme/app, "+spec+"}}"), set))
	before := set.DeepCopy()
	pool := PoolOf(set, commonLabels)
	require.Equal(t, before, set, "the set was changed")
	return pool
}

func TestWhatRollsARunnerSetOut(t *testing.T) {
	hash := func(spec string, commonLabels ...string) string {
		return NewSet(runnerSet(t, "pool", spec, commonLabels...)).Labels[v1alpha1.TemplateHashLabel]
	}
	plain := hash("")
	assert.Equal(t, "36b9ffddfb", plain, "labels in existing clusters hold this value")
	assert.Equal(t, plain, runnerpod.Hash(NewSet(runnerSet(t, "pool", "")).Spec.Template))
	assert.Equal(t, plain, hash("replicas: 9, podManagementPolicy: Parallel, minReadySeconds: 5, serviceAccountName: unread"))
	assert.NotEqual(t, plain, hash("", "common"))
	for _, change := range []string{
		"template: {metadata: {annotations: {a: b}}}", "template: {spec: {hostNetwork: true}}", "template: {spec: {containers: [{name: a}]}}",
		"volumeClaimTemplates: [{metadata: {name: a}}]", "githubAPICredentialsFrom: {secretRef: {name: a}}", "serviceName: a", "image: a",
	} {
		assert.NotEqual(t, plain, hash(change), change)
	}
}

func TestCommonLabelsAreAddedOnce(t *testing.T) {
	pool := runnerSet(t, "pool", "labels: [gpu, eu]", "eu", "k8s")
	assert.Equal(t, []string{"gpu", "eu", "k8s"}, pool.Runner().Labels)
}

func TestASetsAccountIsReplacedInContainerModeOnly(t *testing.T) {
	const template = "template: {spec: {serviceAccountName: of-template}}, "
	for spec, want := range map[string]string{
		"serviceAccountName: own": "of-template", containerMode: "of-template", containerMode + ", serviceAccountName: own": "own",
	} {
		pool := runnerSet(t, "pool", template+spec)
		assert.Equal(t, want, pool.Runner().ServiceAccountName, spec)
		assert.False(t, runnerpod.NeedsAccount(pool.Runner()))
	}
}

func TestAnInvalidRunnerSetIsRefusedByItsField(t *testing.T) {
	for spec, want := range map[string]string{
		"labels: [' ']":                       "spec.labels[0]",
		"selector: {matchLabels: {app: a}}":   "spec.selector",
		"volumeClaimTemplates: [{}]":          "spec.volumeClaimTemplates[0].metadata.name",
		"dockerMTU: 1, minReadySeconds: 1e10": "spec: Invalid value: has a number",
		"volumeClaimTemplates: [{metadata: {name: a}}, {metadata: {name: a}}]":                                                     "spec.volumeClaimTemplates[1].metadata.name: Duplicate",
		strings.Replace(containerMode, "ReadWriteOnce", "ReadOnlyMany", 1):                                                         "spec.workVolumeClaimTemplate.accessModes[0]",
		strings.Replace(containerMode, "ReadWriteOnce", "", 1):                                                                     "spec.workVolumeClaimTemplate.accessModes: Required",
		strings.Replace(containerMode, "storage: 1Gi", "", 1):                                                                      "spec.workVolumeClaimTemplate.resources.requests.storage",
		containerMode + ", template: {spec: {containers: [{name: runner, volumeMounts: [{name: a, mountPath: /runner/_work/}]}]}}": "volumeMounts[0].mountPath",
		containerMode + ", volumeClaimTemplates: [{metadata: {name: work}}]":                                                       "spec.volumeClaimTemplates[0].metadata.name",
		containerMode + ", template: {spec: {volumes: [{name: work}]}}":                                                            "spec.template.spec.volumes[0].name",
		containerMode + ", template: {spec: {containers: [{name: runner, volumeMounts: [{name: work}]}]}}":                         "spec.template.spec.containers[0].volumeMounts[0].name",
	} {
		assert.ErrorContains(t, ValidatePool(runnerSet(t, "pool", spec)), want, spec)
	}
	assert.NoError(t, ValidatePool(runnerSet(t, strings.Repeat("a", 55), containerMode)))
	for _, name := range []string{strings.Repeat("a", 56), "a.b"} {
		assert.ErrorContains(t, ValidatePool(runnerSet(t, name, "")), "metadata.name")
	}
}
