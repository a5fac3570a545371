package desired

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/yaml"
)

const revisedRole = `replicas: 2, labels: {tier: gpu}, leaderWorkerPattern: {size: 2,
	template: {metadata: {annotations: {note: one}}, spec: {initContainers: [{name: init, image: "init:1"}],
		containers: [{name: main, image: "app:1", env: [{name: MODE, value: fast}], resources: {limits: {cpu: 500m}}}]}},
	workerTemplatePatch: {spec: {containers: [{name: main, args: [work]}]}}}`

func TestDifferences(t *testing.T) {
	before := roleOf(t, revisedRole).Newest
	for _, c := range []struct {
		edits []string
		want  Difference
	}{
		{[]string{"replicas: 2", "replicas: 5"}, Same},
		{[]string{"replicas: 2", "minReadySeconds: 5, restartPolicy: None, servicePorts: [{port: 80}], rolloutStrategy: {rollingUpdate: {maxSurge: 1}}"}, Same},
		{[]string{"500m", "0.5"}, Same},
		{[]string{"size: 2", "size: 2, sharedServiceSelection: LeaderOnly"}, Same},
		{[]string{"tier: gpu", "tier: cpu"}, Metadata},
		{[]string{"note: one", ""}, Metadata},
		{[]string{"app:1", "app:2"}, Images},
		{[]string{"app:1", "app:2", "note: one", "note: two"}, Images},
		{[]string{"args: [work]", "args: [work], image: other"}, Images},
		{[]string{"app:1", "app:2", "fast", "slow"}, Structure},
		{[]string{"init:1", "init:2"}, Structure},
		{[]string{"[work]", "[rest]"}, Structure},
		{[]string{"500m", "1"}, Structure},
		{[]string{"args: [work]}", "args: [work]}, {name: side}"}, Structure},
		{[]string{"size: 2", "size: 3"}, Structure},
		{[]string{"size: 2", "size: 1"}, Structure},
		{[]string{"size: 2", "size: 2, sharedServiceSelection: All"}, Structure},
	} {
		after := roleOf(t, strings.NewReplacer(c.edits...).Replace(revisedRole)).Newest
		assert.Equal(t, c.want, Compare(before, after), c.edits)
		assert.Equal(t, c.want, Compare(after, before), c.edits)
		assert.Equal(t, c.want == Same, before.Hash == after.Hash, c.edits)
	}
	assert.Equal(t, Structure, Compare(roleOf(t, "STANDALONE").Newest, roleOf(t, "components: [{name: r, TEMPLATE}]").Newest), "the pattern")
	assert.Equal(t, Structure, Compare(before, nil), "a lost revision")
}

func TestWhereATemplateIsWrittenDoesNotMatter(t *testing.T) {
	shared := built(t, "roleTemplates: [{name: t, TEMPLATE}], roles: [{name: r, standalonePattern: {templateRef: {name: t}}}]")
	assert.Equal(t, roleOf(t, "STANDALONE").Newest.Hash, shared.Roles[0].Newest.Hash)
	assert.Equal(t, roleOf(t, "components: [{name: c, TEMPLATE}]").Newest.Hash, roleOf(t, "customComponentsPattern: {components: [{name: c, size: 1, TEMPLATE}]}").Newest.Hash)
}

// Clusters hold revisions like this one. Do not regenerate it: a new format needs a new file, and this one must still compare as Same.
func TestTheStoredFormatIsPinned(t *testing.T) {
	text, err := os.ReadFile("testdata/revision-format-1.yaml")
	require.NoError(t, err)
	var stored appsv1.ControllerRevision
	require.NoError(t, yaml.UnmarshalStrict(text, &stored))
	revision, err := ReadRevision(&stored)
	require.NoError(t, err)

	role := roleOf(t, revisedRole)
	require.Equal(t, Same, Compare(revision, role.Newest), "an upgrade would roll every pod")
	assert.Equal(t, revision.Hash, role.Newest.Hash)
	assert.Equal(t, podsOf(role, 0)[1], role.Members(revision, 0)[1].Pod())
	requireYAML(t, string(text), role.ControllerRevision(1))
}

func TestAnUnreadableRevisionIsRefused(t *testing.T) {
	for data, want := range map[string]string{`{"format":2}`: "has format 2", `{"format":"1"}`: "reading ControllerRevision g-r-"} {
		stored := roleOf(t, "STANDALONE").ControllerRevision(1)
		stored.Data.Raw = []byte(data)
		_, err := ReadRevision(stored)
		assert.ErrorContains(t, err, want)
	}
}
