package plan

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
)

func TestLostRecordsAreRebuiltFromThePods(t *testing.T) {
	s := running(t, spec{replicas: 3, size: 2})
	s.env, s.partition = "a", 2
	s.converge()
	before := s.records
	s.records = nil
	s.pass()
	assert.Equal(t, before, s.records)
	assert.Empty(t, s.last.Steps)
}

func TestARolloutGoesOnWithoutItsRecords(t *testing.T) {
	s := running(t, spec{replicas: 1, size: 2})
	s.image = "app:2"
	s.stall(0)
	s.records = nil
	s.pass()
	assert.Equal(t, rbg.ReasonUpdating, s.last.Rollout)
	s.converge()
	assert.Empty(t, s.did("delete"))
}

func TestUnderNoneADeletionWithNoRecordReplacesOnePod(t *testing.T) {
	s := running(t, spec{replicas: 1, size: 2, policy: rbg.RestartNone})
	s.records = nil
	s.suffer(s.pod("0-1"), evict)
	s.converge()
	assert.Equal(t, "0-1", s.did("create"))
}

func TestALostRevisionDisturbsNothingUntilAPodIsMissing(t *testing.T) {
	s := running(t, spec{replicas: 2, size: 2, policy: rbg.RestartNone})
	s.image, s.partition = "app:2", 2
	clear(s.revisions)
	s.converge()
	assert.Empty(t, s.events)
	s.suffer(s.pod("1-1"), vanish)
	assert.EqualValues(t, 1, Recount(s.last.Status, s.input().Pods, s.revisions).ReadyReplicas)
	s.converge()
	assert.Equal(t, "1 1 2 2", s.tags())
}

func TestARevisionLostWhileRelabellingIsRolledWithinTheBudget(t *testing.T) {
	s := running(t, spec{replicas: 3})
	s.label = "a"
	s.passUntilKilled(func() bool { return false })
	clear(s.revisions)
	s.converge()
	assert.Equal(t, "2 1 0", s.did("delete"))
}

func TestAPodWithASpoiltIndexIsReplaced(t *testing.T) {
	s := running(t, spec{replicas: 1})
	s.pod("0").Labels[rbg.InstanceIndexLabel] = "x"
	steps := Role(s.input()).Steps
	assert.True(t, slices.Contains(steps, Step{Before: s.pod("0").Pod}))
}

func TestRecountFollowsThePodsAndKeepsTheRecords(t *testing.T) {
	s := running(t, spec{replicas: 4, size: 2})
	vanish(s.pod("0-0"), s)
	vanish(s.pod("0-1"), s)
	evict(s.pod("1-0"), s)
	sicken(s.pod("2-1"), s)
	want := rbg.RoleStatus{Name: "r", Replicas: 3, ReadyReplicas: 1, UpdatedReplicas: 3, Instances: s.records}
	assert.Equal(t, want, Recount(s.last.Status, s.input().Pods, s.revisions))
}

func TestRevisionsOfBothRecordsAndPodsAreInUse(t *testing.T) {
	s := running(t, spec{replicas: 1})
	old := s.role.Newest.Hash
	s.env = "a"
	s.pass()
	assert.Equal(t, map[string]bool{old: true, s.role.Newest.Hash: true}, RevisionsInUse(s.records, s.input().Pods))
}

// Running pods carry these. A release that read them otherwise would recreate their instances.
func TestWhatIsStoredOnPodsIsPinned(t *testing.T) {
	s := running(t, spec{replicas: 1, size: 2})
	s.suffer(s.pod("0-0"), crash)
	s.wait(time.Hour)
	s.image = "app:2"
	s.converge()
	require.Equal(t, map[string]string{
		"crdlink.dev/epoch.v1":               "1",
		"crdlink.dev/instance-size.v1":       "2",
		"crdlink.dev/restart-baseline.v1":    `{"main":{"restarts":1,"image":"docker.io/library/app:2"}}`,
		"crdlink.dev/replaced-containers.v1": `{"main":{"id":"3/0","image":"docker.io/library/app:1","changes":1}}`,
	}, s.pod("0-0").Annotations)
}

func TestATemplateCopiedFromAPodBringsNoneOfItsState(t *testing.T) {
	input := newSim(t, spec{replicas: 1, size: 1}).input()
	input.Role.Newest.Components[0].Template.Annotations = map[string]string{epochAnnotation: "7", baselineAnnotation: `{"main":{}}`}
	assert.Equal(t, map[string]string{epochAnnotation: "0", sizeAnnotation: "1"}, Role(input).Steps[0].After.Annotations)
}
