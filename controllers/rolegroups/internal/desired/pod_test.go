package desired

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
)

func TestEachPatternNamesAndNumbersItsPods(t *testing.T) {
	const components = "components: [{name: a, TEMPLATE}, {name: b, size: 2, serviceName: mine, TEMPLATE}]"
	customPods := []string{"g-r-2-a-0 a#0/1 () g-r-2-a-0.s-g-r", "g-r-2-b-0 b#0/2 () g-r-2-b-0.mine", "g-r-2-b-1 b#1/2 () g-r-2-b-1.mine"}
	// Each line is: name component#id/size (index) hostname.subdomain
	for fields, want := range map[string][]string{
		"STANDALONE":                      {"g-r-2 r#0/1 () g-r-2.s-g-r"},
		"leaderWorkerPattern: {TEMPLATE}": {"g-r-2-0 leader#0/1 (0) g-r-2-0.s-g-r"},
		"leaderWorkerPattern: {size: 3, TEMPLATE}": {
			"g-r-2-0 leader#0/3 (0) g-r-2-0.s-g-r", "g-r-2-1 worker#0/3 (1) .", "g-r-2-2 worker#1/3 (2) .",
		},
		"leaderWorkerPattern: {size: 2, sharedServiceSelection: All, TEMPLATE}": {
			"g-r-2-0 leader#0/2 (0) g-r-2-0.s-g-r", "g-r-2-1 worker#0/2 (1) g-r-2-1.s-g-r",
		},
		"customComponentsPattern: {" + components + "}": customPods,
		components: customPods,
	} {
		var got []string
		for _, pod := range podsOf(roleOf(t, fields), 2) {
			l := pod.Labels
			got = append(got, fmt.Sprintf("%s %s#%s/%s (%s) %s.%s", pod.Name, l[rbg.ComponentNameLabel], l[rbg.ComponentIDLabel],
				l[rbg.ComponentSizeLabel], l[rbg.ComponentIndexLabel], pod.Spec.Hostname, pod.Spec.Subdomain))
		}
		assert.Equal(t, want, got, fields)
	}
}

func TestOurLabelsAndVariablesBeatTheUsersAndComeFirst(t *testing.T) {
	role := roleOf(t, `replicas: 7, leaderWorkerPattern: {size: 3, template: {
		metadata: {labels: {app: x, PREFIX/role-name: theirs}},
		spec: {containers: [{name: main, env: [{name: PEER, value: $(RBG_LWP_LEADER_ADDRESS)}, {name: RBG_ROLE_INDEX, value: theirs}]}]}}}`)
	pod := podsOf(role, 4)[2]
	requireYAML(t, `{app: x, controller-revision-hash: "`+role.Newest.Hash+`",
		PREFIX/group-name: g, PREFIX/group-uid: 182ee2e1b01506bac5b83161ea4629b213d9e4f9, PREFIX/role-name: r,
		PREFIX/role-instance-name: g-r-4, PREFIX/role-instance-index: "4",
		PREFIX/component-name: worker, PREFIX/component-id: "1", PREFIX/component-index: "2", PREFIX/component-size: "3",
		rolebasedgroup.workloads.x-k8s.io/name: g, rolebasedgroup.workloads.x-k8s.io/role: r}`, pod.Labels)
	assert.Equal(t, []string{
		"RBG_GROUP_NAME=g", "RBG_ROLE_NAME=r", "RBG_ROLE_INSTANCE_NAME=g-r-4", "RBG_ROLE_INDEX=4", "RBG_COMPONENT_NAME=worker", "RBG_COMPONENT_INDEX=1",
		"RBG_LWP_WORKER_INDEX=2", "RBG_LWP_GROUP_SIZE=3", "RBG_LWP_LEADER_ADDRESS=g-r-4-0.s-g-r.ns", "PEER=$(RBG_LWP_LEADER_ADDRESS)",
	}, envOf(pod.Spec.Containers[0]))
	assert.True(t, metav1.IsControlledBy(pod, role.group.source))
}

func TestEveryRegularContainerGetsTheVariablesAndTheFile(t *testing.T) {
	role := roleOf(t, `standalonePattern: {template: {spec: {
		readinessGates: [{conditionType: theirs}, {conditionType: InstancePodReady}],
		volumes: [{name: rbg-cluster-config, emptyDir: {}}, {name: data, emptyDir: {}}],
		initContainers: [{name: init}],
		containers: [{name: a}, {name: b, volumeMounts: [{name: data, mountPath: /etc/rbg/}]}]}}}`)
	spec := podsOf(role, 0)[0].Spec
	requireYAML(t, "[{conditionType: theirs}, {conditionType: InstancePodReady}, {conditionType: InPlaceUpdateReady}]", spec.ReadinessGates)
	requireYAML(t, "[{name: data, emptyDir: {}}, {name: rbg-cluster-config, configMap: {name: g, items: [{key: config.yaml, path: config.yaml}]}}]", spec.Volumes)
	requireYAML(t, "[{name: init, resources: {}}]", spec.InitContainers)
	for _, c := range spec.Containers {
		requireYAML(t, "[{name: rbg-cluster-config, mountPath: /etc/rbg, readOnly: true}]", c.VolumeMounts)
		assert.Equal(t, []string{
			"RBG_GROUP_NAME=g", "RBG_ROLE_NAME=r", "RBG_ROLE_INSTANCE_NAME=g-r-0", "RBG_ROLE_INDEX=0", "RBG_COMPONENT_NAME=r", "RBG_COMPONENT_INDEX=0",
		}, envOf(c))
	}
	assert.Equal(t, spec, podsOf(role, 0)[0].Spec, "making a pod leaves its template as it was")
}

func TestMetadataOfTheComponentBeatsTheTemplatesWhichBeatsTheRoles(t *testing.T) {
	both := func(values string) string { return "labels: " + values + ", annotations: " + values }
	pod := podsOf(roleOf(t, both("{a: role, b: role, c: role}")+", components: [{name: x, "+both("{c: component}")+
		", template: {metadata: {"+both("{b: template, c: template}")+"}, spec: {containers: [{name: main}]}}}]"), 0)[0]
	want := map[string]string{"a": "role", "b": "template", "c": "component"}
	assert.Equal(t, want, pod.Annotations)
	assert.Subset(t, pod.Labels, want)
}

func TestSamplePodsCoverEachComponentEvenWithNoReplicas(t *testing.T) {
	pods := roleOf(t, "replicas: 0, leaderWorkerPattern: {size: 4, TEMPLATE}").SamplePods()
	require.Len(t, pods, 2)
	assert.Equal(t, []string{"g-r-0-0", "g-r-0-1"}, []string{pods[0].Name, pods[1].Name})
}
