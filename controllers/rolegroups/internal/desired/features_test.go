package desired

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
)

// parts is a role of the components a, of size 2, and b and c. Each text is KEY=JSON, or empty.
func parts(annotations ...string) string {
	var components []string
	for i, name := range []string{"a, size: 2", "b", "c"} {
		annotation := ""
		if i < len(annotations) && annotations[i] != "" {
			key, value, _ := strings.Cut(annotations[i], "=")
			annotation = fmt.Sprintf("LONG/%s: '%s'", key, value)
		}
		components = append(components, fmt.Sprintf("{name: %s, annotations: {%s}, TEMPLATE}", name, annotation))
	}
	return "components: [" + strings.Join(components, ", ") + "]"
}

func TestOrder(t *testing.T) {
	on := func(json string) string { return "component-depends-on={" + json + "}" }
	for _, c := range []struct {
		annotations []string
		want        string
	}{
		{[]string{"", on(`"startAfter": ["a"]`)}, "map[b:[a]] [b] []"},
		{[]string{on(`"deleteAfter": ["c"]`)}, "map[] [c] []"},
		{[]string{"", on(`"startAfter": ["a"], "deleteAfter": ["a"]`)}, "map[b:[a]] [] [a]"},
		{[]string{on(`"startAfter": ["b"]`), on(`"startAfter": ["a"]`), on(`"startAfter": ["a"]`)}, "map[] [] []"},
		{[]string{on(`"deleteAfter": ["b"]`), on(`"deleteAfter": ["a"]`), on(`"startAfter": ["a"]`)}, "map[] [] []"},
	} {
		revision := roleOf(t, parts(c.annotations...)).Newest
		assert.Equal(t, c.want, fmt.Sprint(revision.order.startAfter, revision.DeleteAfter("a"), revision.DeleteAfter("b")), c.annotations)
	}
}

func TestAnUnusableAnnotationIsRefusedByItsKey(t *testing.T) {
	const port = `port-allocator={"allocations": [{"name": "p", "env": "P"}]}`
	for annotation, want := range map[string]string{
		`component-depends-on={`:                                                                                     "component-depends-on: ",
		`component-depends-on={"startsAfter": []}`:                                                                   `unknown field "startsAfter"`,
		`component-depends-on={"deleteAfter": ["d"]}`:                                                                `no component "d"`,
		`component-discovery={"addressRefs": [{"env": "A", "component": "a", "index": 2}]}`:                          "addressRefs[0]: index",
		`component-discovery={"addressRefs": [{"env": "A=", "component": "a"}]}`:                                     "not a variable's name",
		`component-discovery={"portRefs": [{"env": "A", "component": "a"}]}`:                                         "portName is required",
		`component-discovery={"portRefs": [{"env": "A", "component": "a", "portName": "q"}]}`:                        `no port "q"`,
		`port-allocator={"references": [{"env": "A", "from": "other.a.p"}]}`:                                         "only this role's ports",
		`port-allocator={"allocations": [{"env": "A"}]}`:                                                             "name is required",
		`port-allocator={"allocations": [{"name": "p", "env": "A", "scope": "Global"}]}`:                             "scope",
		`port-allocator={"allocations": [{"name": "p", "env": "A", "annotationKey": "a b"}]}`:                        "annotationKey",
		`port-allocator={"allocations": [{"name": "p", "env": "A"}, {"name": "p", "env": "B"}]}`:                     "two ports are named p",
		`port-allocator={"allocations": [{"name": "p", "env": "A"}], "references": [{"env": "A", "from": "r.a.p"}]}`: "A is set twice",
	} {
		_, err := Build(groupOf(t, "roles: [{name: r, "+parts(port, annotation)+"}]"), Surroundings{})
		key, _, _ := strings.Cut(annotation, "=")
		assert.ErrorContains(t, err, "role r: component b: the annotation "+longPrefix+key, annotation)
		assert.ErrorContains(t, err, want, annotation)
	}
	for want, annotations := range map[string]map[string]string{
		"group-exclusive-topology": {topologyAnnotation: "", longPrefix + "exclusive-topology": "zone"},
		"cannot both be true":      {gangAnnotation: "true", instanceGangAnnotation: "true"},
	} {
		source := groupOf(t, "roles: [{name: r, STANDALONE}]")
		source.Annotations = annotations
		_, err := Build(source, Surroundings{})
		assert.ErrorContains(t, err, want)
	}
}

func TestPortsComeFirstInInitContainersToo(t *testing.T) {
	const ports = `{"allocations": [{"name": "p", "env": "OWN"}], "references": [{"env": "LEADER", "from": "r.leader.p"}]}`
	role := roleOf(t, `leaderWorkerPattern: {size: 3, template: {metadata: {annotations: {LONG/port-allocator: '`+ports+`'}},
		spec: {initContainers: [{name: i, env: [{name: URL, value: $(OWN)}, {name: OWN, value: old}]}], containers: [{name: c}]}}}`)
	numbers := map[rbg.PortOwner]int32{}
	for i, owner := range role.Newest.Ports(5) {
		numbers[owner] = int32(100 + i)
	}
	member := role.Members(role.Newest, 5)[2]
	pod := member.Pod()
	assert.Len(t, member.SetPorts(pod, numbers), 2)
	assert.Equal(t, []string{"OWN=102", "LEADER=100", "URL=$(OWN)"}, envOf(pod.Spec.InitContainers[0]))
	assert.Subset(t, envOf(pod.Spec.Containers[0]), []string{"OWN=102", "LEADER=100"})
}

func TestTopologyTermsFollowTheUsersAndAreNotRepeated(t *testing.T) {
	build := func(fields string) *Role {
		source := groupOf(t, "roles: [{name: r, "+fields+"}]")
		source.Annotations = map[string]string{longPrefix + "exclusive-topology": "rack", topologyAnnotation: "zone"}
		group, err := Build(source, Surroundings{})
		require.NoError(t, err)
		return group.Roles[0]
	}
	own := "[" + build("STANDALONE").group.uniqueHash() + "]"
	const required = "requiredDuringSchedulingIgnoredDuringExecution"
	together := "{topologyKey: zone, labelSelector: {matchExpressions: [{key: PREFIX/group-unique-hash, operator: In, values: " + own + "}]}}"
	apart := "{topologyKey: zone, labelSelector: {matchExpressions: [{key: PREFIX/group-unique-hash, operator: Exists}, {key: PREFIX/group-unique-hash, operator: NotIn, values: " + own + "}]}}"
	role := build("annotations: {PREFIX/role-disable-exclusive: 'false'}, standalonePattern: {template: {spec: {containers: [{name: c}], affinity: {podAffinity: {" +
		required + ": [" + together + "]}, podAntiAffinity: {" + required + ": [{topologyKey: zone}]}}}}}")
	pod := podsOf(role, 0)[0]
	requireYAML(t, "{podAffinity: {"+required+": ["+together+"]}, podAntiAffinity: {"+required+": [{topologyKey: zone}, "+apart+"]}}", pod.Spec.Affinity)
	assert.Equal(t, "zone", pod.Annotations[topologyAnnotation])

	const optOut = "annotations: {PREFIX/role-disable-exclusive: 'true'}, STANDALONE"
	assert.Equal(t, roleOf(t, optOut).Newest.Hash, build(optOut).Newest.Hash)
}

func TestProfilesApplyInOrderAndToTheLeaderAlone(t *testing.T) {
	surroundings := Surroundings{Profiles: map[string]*rbg.ClusterEngineRuntimeProfile{"first": {}, "second": {}}}
	for name, spec := range map[string]string{
		"first": `{initContainers: [{name: init, volumeMounts: [{name: lib, mountPath: /lib}]}], volumes: [{name: lib}, {name: tmp}],
			containers: [{name: side, image: first, args: [a], env: [{name: A, value: a}], volumeMounts: [{name: lib, mountPath: /other}, {name: tmp, mountPath: /tmp}]}]}`,
		"second": "{containers: [{name: side, image: second}, {name: main, image: second}]}",
	} {
		require.NoError(t, yaml.UnmarshalStrict([]byte(spec), &surroundings.Profiles[name].Spec))
	}
	group, err := Build(groupOf(t, `roles: [{name: r, leaderWorkerPattern: {size: 2, template: {spec: {containers: [{name: main, image: app, volumeMounts: [{name: own, mountPath: /tmp/}]}]}}},
		engineRuntimes: [{profileName: first, injectContainers: [main, absent], containers: [{name: side, image: x, args: [b], env: [{name: A, value: b}]}, {name: init}]}, {profileName: second}]}]`), surroundings)
	require.NoError(t, err)
	components := group.Roles[0].Newest.Components
	requireYAML(t, `[{name: main, image: app, resources: {}, volumeMounts: [{name: own, mountPath: /tmp/}, {name: lib, mountPath: /lib}]},
		{name: side, image: first, resources: {}, args: [a, b], env: [{name: A, value: b}], volumeMounts: [{name: lib, mountPath: /other}, {name: tmp, mountPath: /tmp}]}]`,
		components[0].Template.Spec.Containers)
	assert.Len(t, components[1].Template.Spec.Containers, 1)
	assert.Contains(t, envOf(podsOf(group.Roles[0], 0)[0].Spec.Containers[1]), "RBG_ROLE_NAME=r")
	assert.Regexp(t, `"init" is none.*only args and env.*no container "absent"`, fmt.Sprint(group.Warnings()))
}

func TestAProfileWithADuplicateNameIsInvalid(t *testing.T) {
	var profile rbg.ClusterEngineRuntimeProfile
	require.NoError(t, yaml.UnmarshalStrict([]byte("{spec: {initContainers: [{name: a}], containers: [{name: a}]}}"), &profile))
	assert.ErrorContains(t, CheckProfile(&profile), "two containers are named a")
}
