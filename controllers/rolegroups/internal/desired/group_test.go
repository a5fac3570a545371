package desired

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRefusalsNameTheirCause(t *testing.T) {
	long := func(n int) string { return strings.Repeat("x", n) }
	const huge = "size: 2147483647, TEMPLATE"
	for roles, want := range map[string]string{
		"{name: a, STANDALONE, dependencies: [b]}": `role a: dependencies: there is no role "b"`,
		"{name: a, STANDALONE, dependencies: [a]}": "cycle, a -> a;",
		"{name: a, STANDALONE, dependencies: [b]}, {name: b, STANDALONE, dependencies: [c]}, {name: c, STANDALONE, dependencies: [b]}": "cycle, b -> c -> b;",

		"{name: a, standalonePattern: {templateRef: {name: other}}}":                                        `role a: templateRef: there is no template "other"`,
		"{name: a, standalonePattern: {templateRef: {name: t, patch: {spec: {containers: [{image: x}]}}}}}": "role a: templateRef.patch does not apply",
		"{name: a, standalonePattern: {templateRef: {name: t, patch: {spec: {containers: null}}}}}":         "role a: the template of a has no containers",
		"{name: a, standalonePattern: {template: {}}}":                                                      "role a: the template of a has no containers",
		"{name: a, standalonePattern: {template: {spec: {containers: [{name: main, imgae: x}]}}}}":          `role a: template: unknown field "spec.containers[0].imgae"`,
		"{name: a, leaderWorkerPattern: {TEMPLATE, leaderTemplatePatch: {spec: {containers: main}}}}":       "role a: leaderTemplatePatch does not apply",
		"{name: a, leaderWorkerPattern: {TEMPLATE, workerTemplatePatch: {containers: []}}}":                 `role a: workerTemplatePatch does not apply to the pod template: unknown field "containers"`,

		"{name: a, STANDALONE, rolloutStrategy: {rollingUpdate: {maxUnavailable: half}}}": `maxUnavailable: "half" is neither`,
		"{name: a, STANDALONE, rolloutStrategy: {rollingUpdate: {maxSurge: -1%}}}":        `maxSurge: "-1%" is neither`,
		"{name: a, STANDALONE, rolloutStrategy: {rollingUpdate: {partition: 2.5%}}}":      `partition: "2.5%" is neither`,

		"{name: a, components: [{name: c, TEMPLATE}, {name: c, TEMPLATE}]}":                                   "role a: components: two are named c",
		"{name: a, components: [{name: C_1, TEMPLATE}]}":                                                      `role a: components: "C_1" cannot be`,
		"{name: a, components: [{name: c, template: {spec: {container: []}}}]}":                               `role a: the template of c: unknown field "spec.container"`,
		"{name: a, leaderWorkerPattern: {TEMPLATE}}, {name: a-0, STANDALONE}":                                 "roles a and a-0 would both have a pod named g-a-0-0",
		"{name: " + long(60) + ", replicas: 0, STANDALONE}":                                                   "the name s-g-" + long(60) + " is longer than 63",
		"{name: " + long(59) + ", replicas: 11, STANDALONE}":                                                  "x-10 is longer than 63",
		"{name: " + long(59) + ", replicas: 10, STANDALONE, rolloutStrategy: {rollingUpdate: {maxSurge: 1}}}": "x-10 is longer than 63",

		"{name: a, replicas: 6000, STANDALONE}, {name: b, replicas: 4001, STANDALONE}":                                             "role b: the group would have more than 10000 pods",
		"{name: a, replicas: 0, leaderWorkerPattern: {" + huge + "}}":                                                              "more than 10000 pods",
		"{name: a, replicas: 2147483647, components: [{name: a, " + huge + "}, {name: b, " + huge + "}, {name: c, " + huge + "}]}": "more than 10000 pods",
	} {
		_, err := Build(groupOf(t, sharedTemplate+", roles: ["+roles+"]"), Surroundings{})
		assert.ErrorContains(t, err, want, roles)
	}
}

func TestTheLimitsThemselvesAreAccepted(t *testing.T) {
	assert.Len(t, podsOf(roleOf(t, "leaderWorkerPattern: {size: 10000, TEMPLATE}"), 0), 10000)
	assert.Len(t, podsOf(built(t, "roles: [{name: "+strings.Repeat("x", 59)+", replicas: 10, STANDALONE}]").Roles[0], 9)[0].Name, 63)
}

func TestEveryFaultyRoleIsNamed(t *testing.T) {
	_, err := Build(groupOf(t, "roles: [{name: a, standalonePattern: {template: {}}}, {name: b, standalonePattern: {templateRef: {name: t}}}]"), Surroundings{})
	assert.ErrorContains(t, err, "role a: ")
	assert.ErrorContains(t, err, "role b: ")
}

func TestRolesStartAfterTheirDependencies(t *testing.T) {
	group := built(t, `roles: [{name: a, STANDALONE, dependencies: [c, b]}, {name: b, STANDALONE, dependencies: [d]},
		{name: c, STANDALONE, dependencies: [d, d]}, {name: d, STANDALONE}]`)
	var order string
	for _, role := range group.StartOrder {
		order += role.Name
	}
	assert.Equal(t, "dcba", order)
}

func TestWarnings(t *testing.T) {
	for fields, want := range map[string]string{
		"STANDALONE, annotations: {example.com/note: a, PREFIX/restart-trigger-policy: Ignore}":                            "",
		"standalonePattern: {template: {spec: {containers: [{name: c, volumeMounts: [{name: v, mountPath: /etc/rbg}]}]}}}": "gives way to the discovery file",
		"STANDALONE, workload: {kind: RoleInstanceSet}":                                                                    "",
		"STANDALONE, annotations: {PREFIX/role-workload-type: workloads.x-k8s.io/v1alpha2/RoleInstanceSet}":                "",
		"STANDALONE, annotations: {PREFIX/role-workload-type: apps/v1/StatefulSet}":                                        "role-workload-type is not supported",
		"STANDALONE, workload: {apiVersion: apps/v1, kind: StatefulSet}":                                                   "makes no StatefulSet",
		"STANDALONE, annotations: {PREFIX/role-instance-gang-scheduling: 'true', PREFIX/role-disable-exclusive: 'true'}":   "",
		"leaderWorkerPattern: {TEMPLATE}, restartPolicy: RecreateRBGOnPodRestart":                                          "recreates only the failed instance",
		"leaderWorkerPattern: {size: 2, TEMPLATE}, annotations: {PREFIX/role-exclusive-topology: zone}":                    "role-exclusive-topology is not supported",
		"STANDALONE, annotations: {LONG/component-depends-on: a}":                                                          "is for customComponentsPattern",
		`components: [{name: c, annotations: {LONG/component-depends-on: '{"startAfter": ["c"]}'}, TEMPLATE}]`:             "forms a cycle",
	} {
		warnings := roleOf(t, fields).group.Warnings()
		if want == "" {
			assert.Empty(t, warnings, fields)
		} else if assert.Len(t, warnings, 1, fields) {
			assert.Regexp(t, "^role r: .*"+want, warnings[0])
		}
	}
	source := groupOf(t, "roles: [{name: r, STANDALONE}]")
	source.Annotations = map[string]string{"rbg.workloads.x-k8s.io/group-gang-scheduling": "yes"}
	group, err := Build(source, Surroundings{})
	require.NoError(t, err)
	assert.Equal(t, []string{`metadata: the annotation rbg.workloads.x-k8s.io/group-gang-scheduling is not exactly "true", and is ignored`}, group.Warnings())
}
