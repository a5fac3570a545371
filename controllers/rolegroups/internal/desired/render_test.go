package desired

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const sharedTemplate = `roleTemplates: [{name: t, template: {metadata: {labels: {a: base}}, spec: {containers: [
	{name: main, image: app, args: [serve], env: [{name: A, value: base}, {name: B, value: base}, {name: C, value: base}]}, {name: side, image: side}]}}}]`

func TestPatchesApplyInOrderAndOnlyToTheirOwnPods(t *testing.T) {
	patch := func(env string) string { return "{spec: {containers: [{name: main, env: [" + env + "]}]}}" }
	group := built(t, sharedTemplate+`, roles: [
		{name: r, leaderWorkerPattern: {size: 2,
			templateRef: {name: t, patch: `+patch("{name: B, value: ref}, {name: C, value: ref}")+`},
			leaderTemplatePatch: `+patch("{name: C, value: leader}, {name: RBG_ROLE_NAME, value: leader}")+`,
			workerTemplatePatch: `+patch("{name: A, value: worker}")+`}},
		{name: plain, standalonePattern: {templateRef: {name: t}}}]`)
	pods := append(podsOf(group.Roles[0], 0), podsOf(group.Roles[1], 0)...)
	for i, want := range [][]string{
		{"A=base", "B=ref", "C=leader", "RBG_ROLE_NAME=r"},
		{"A=worker", "B=ref", "C=ref"},
		{"A=base", "B=base", "C=base"},
	} {
		assert.Subset(t, envOf(pods[i].Spec.Containers[0]), want)
		assert.NotContains(t, envOf(pods[i].Spec.Containers[0]), "RBG_ROLE_NAME=leader")
		assert.Len(t, pods[i].Spec.Containers, 2)
	}
}

func TestPatchesAreStrategic(t *testing.T) {
	const base = "{metadata: {labels: {a: base}}, spec: {containers: [{name: main, args: [serve]}, {name: side}]}}"
	for _, c := range []struct{ base, patch, want string }{
		{base, "{}", base},
		{base, "{metadata: {labels: {a: null, b: added}}}", "{metadata: {labels: {b: added}}, spec: {containers: [{name: main, args: [serve]}, {name: side}]}}"},
		{base, "{spec: {containers: [{name: main, args: [other]}, {name: side, $patch: delete}]}}", "{metadata: {labels: {a: base}}, spec: {containers: [{name: main, args: [other]}]}}"},
		{base, "{spec: {containers: [{name: only}, {$patch: replace}]}}", "{metadata: {labels: {a: base}}, spec: {containers: [{name: only}]}}"},
		{base, "{metadata: {labels: {$patch: replace, b: only}}, spec: {affinity: null}}", "{metadata: {labels: {b: only}}, spec: {containers: [{name: main, args: [serve]}, {name: side}]}}"},
		{"{spec: {hostIPC: true}}", "{spec: {containers: [{name: main}]}}", "{spec: {hostIPC: true, containers: [{name: main}]}}"},
	} {
		got := roleOf(t, "leaderWorkerPattern: {template: "+c.base+", leaderTemplatePatch: "+c.patch+"}")
		want := roleOf(t, "leaderWorkerPattern: {template: "+c.want+"}")
		assert.JSONEq(t, string(want.Newest.encoded), string(got.Newest.encoded), c.patch)
	}
}

// A patch is either refused or gives pods, and the same ones each time, or the role would roll for ever.
func FuzzPatch(f *testing.F) {
	for _, seed := range []string{
		`{}`, `null`, `[]`, `{"$patch":"delete"}`, `{"$retainKeys":[{}]}`, `{"spec":{"containers":[[]]}}`, `{"spec":{"containers":[null]}}`,
		`{"spec":{"containers":[{"name":{}},{"name":{}}]}}`, `{"spec":{"$setElementOrder/containers":[{"name":"side"},{"name":"main"}]}}`,
		`{"metadata":{"$deleteFromPrimitiveList/finalizers":["a"]}}`,
		`{"spec":{"containers":[{"name":"main","env":[{"name":"A","$patch":"delete"}],"resources":{"limits":{"cpu":0.5}}}]}}`,
	} {
		f.Add([]byte(seed))
	}
	source := groupOf(f, sharedTemplate+", roles: [{name: r, standalonePattern: {templateRef: {name: t, patch: {}}}}]")
	f.Fuzz(func(t *testing.T, patch []byte) {
		source.Spec.Roles[0].StandalonePattern.TemplateRef.Patch.Raw = patch
		group, err := Build(source, Surroundings{})
		if err != nil {
			require.ErrorContains(t, err, "role r: ")
			return
		}
		role := group.Roles[0]
		require.NotEmpty(t, role.SamplePods()[0].Spec.Containers)
		stored, err := ReadRevision(role.ControllerRevision(1))
		require.NoError(t, err)
		require.Equal(t, Same, Compare(stored, role.Newest))
		again, err := Build(source, Surroundings{})
		require.NoError(t, err)
		require.Equal(t, role.Newest.Hash, again.Roles[0].Newest.Hash)
	})
}
