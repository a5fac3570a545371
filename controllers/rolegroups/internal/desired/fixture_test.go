package desired

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
)

// shorthands keep the tables short.
var shorthands = strings.NewReplacer(
	"TEMPLATE", "template: {spec: {containers: [{name: main, image: app}]}}",
	"STANDALONE", "standalonePattern: {template: {spec: {containers: [{name: main, image: app}]}}}",
	"LONG/", "rolebasedgroup.workloads.x-k8s.io/",
	"PREFIX/", "rbg.workloads.x-k8s.io/",
)

// groupOf makes the group ns/g from the fields of its spec, in YAML's flow style.
func groupOf(t testing.TB, spec string) *rbg.RoleBasedGroup {
	t.Helper()
	group := &rbg.RoleBasedGroup{}
	require.NoError(t, yaml.UnmarshalStrict([]byte(shorthands.Replace("{metadata: {name: g, namespace: ns, uid: u}, spec: {"+spec+"}}")), group))
	return group
}

func built(t testing.TB, spec string) *Group {
	t.Helper()
	group, err := Build(groupOf(t, spec), Surroundings{})
	require.NoError(t, err)
	return group
}

// roleOf builds the role r from its other fields.
func roleOf(t testing.TB, fields string) *Role {
	t.Helper()
	return built(t, "roles: [{name: r, "+fields+"}]").Roles[0]
}

func podsOf(role *Role, index int32) (pods []*corev1.Pod) {
	for _, member := range role.Members(role.Newest, index) {
		pods = append(pods, member.Pod())
	}
	return pods
}

func envOf(c corev1.Container) (env []string) {
	for _, variable := range c.Env {
		env = append(env, variable.Name+"="+variable.Value)
	}
	return env
}

func requireYAML(t *testing.T, want string, got any) {
	t.Helper()
	text, err := yaml.Marshal(got)
	require.NoError(t, err)
	require.YAMLEq(t, shorthands.Replace(want), string(text))
}
