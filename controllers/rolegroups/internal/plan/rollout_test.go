package plan

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
)

func TestEachDifferenceIsRolledOutAsTheStrategySays(t *testing.T) {
	label, image := func(c *spec) { c.label = "a" }, func(c *spec) { c.image, c.label = "app:2", "a" }
	env, size := func(c *spec) { c.image, c.env = "app:2", "a" }, func(c *spec) { c.size = 3 }
	const highestFirst = "1-0 1-1 0-0 0-1"
	for name, c := range map[string]struct {
		update           rbg.UpdateType
		edit             func(*spec)
		patched, deleted string
		blocked          bool
	}{
		"labels are patched":                 {edit: label},
		"images change in place":             {edit: image, patched: highestFirst},
		"only the images that differ change": {edit: func(c *spec) { c.workerImage = "app:2" }, patched: "1-1 0-1"},
		"variables recreate":                 {edit: env, deleted: highestFirst},
		"a size recreates":                   {edit: size, deleted: highestFirst},
		"a pattern recreates":                {edit: func(c *spec) { c.size = 0 }, deleted: highestFirst},
		"InPlaceOnly patches labels":         {update: rbg.InPlaceOnly, edit: label},
		"InPlaceOnly changes images":         {update: rbg.InPlaceOnly, edit: image, patched: highestFirst},
		"InPlaceOnly holds variables":        {update: rbg.InPlaceOnly, edit: env, blocked: true},
		"InPlaceOnly holds a size":           {update: rbg.InPlaceOnly, edit: size, blocked: true},
		"RecreatePod recreates for labels":   {update: rbg.RecreatePod, edit: label, deleted: highestFirst},
		"RecreatePod recreates for images":   {update: rbg.RecreatePod, edit: image, deleted: highestFirst},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, spec{replicas: 2, size: 2, update: c.update})
			c.edit(&s.spec)
			s.pass()
			if c.blocked {
				s.wait(time.Hour)
				assert.Equal(t, rbg.ReasonUpdateBlocked, s.last.Rollout)
				assert.True(t, s.last.Ready)
				assert.Empty(t, s.events)
				return
			}
			assert.Equal(t, rbg.ReasonUpdating, s.last.Rollout)
			s.converge()
			assert.Equal(t, []string{c.patched, c.deleted}, []string{s.did("image"), s.did("delete")})
			assert.Equal(t, c.patched != "", s.did("drain") != "")
			assert.EqualValues(t, 2, s.last.Status.UpdatedReplicas)
		})
	}
}

func TestABadRolloutStopsAtItsBudgetAndIsCorrectedAfterTenSeconds(t *testing.T) {
	for _, update := range []rbg.UpdateType{rbg.InPlaceIfPossible, rbg.RecreatePod} {
		s := running(t, spec{replicas: 5, maxUnavailable: 2, update: update})
		s.image = badImage
		s.wait(time.Second)
		assert.Equal(t, "pod g-r-3: container main is in ErrImagePull", s.last.Hindrance)
		s.image = "app:2"
		s.wait(8 * time.Second)
		assert.Equal(t, "1 1 1 bad bad", s.tags())
		s.wait(2 * time.Second)
		assert.Equal(t, "2 2 2 2 2", s.tags())
	}
}

func TestASurgeInstanceThatCannotStartIsNamed(t *testing.T) {
	s := running(t, spec{replicas: 2, surge: 1})
	s.image = badImage
	s.wait(time.Second)
	assert.Contains(t, s.last.Hindrance, "ErrImagePull")
}

func TestAnUnreadyInstanceUsesUpTheBudget(t *testing.T) {
	s := running(t, spec{replicas: 3})
	s.suffer(s.pod("0"), sicken)
	s.image = "app:2"
	s.wait(time.Hour)
	assert.Equal(t, "2 1 1", s.tags())
}

func TestTheHighestGoesFirstEvenIfItHasJustTurnedUnready(t *testing.T) {
	s := running(t, spec{replicas: 3, maxUnavailable: 2})
	s.suffer(s.pod("2"), sicken)
	s.image = "app:2"
	s.wait(time.Second)
	assert.Equal(t, "2 2 2", s.tags())
}

func TestBelowThePartitionTheOldRevisionStays(t *testing.T) {
	s := running(t, spec{replicas: 3, size: 1})
	s.image = "app:2"
	s.env = "a"
	s.partition = 4
	s.converge()
	assert.Empty(t, s.events)

	s.replicas = 5
	s.converge()
	assert.Equal(t, "1 1 1 1 2", s.tags(), "new instances follow the partition")

	s.partition = 2
	s.suffer(s.pod("1-0"), fail)
	s.suffer(s.pod("0-0"), vanish)
	s.records = nil
	s.converge()
	assert.Equal(t, "1 1 2 2 2", s.tags(), "so do recreated ones, even with no record")
	assert.EqualValues(t, 3, s.last.Status.UpdatedReplicas)
}

func TestPausedAndHeldRolesHealButStartNoUpdate(t *testing.T) {
	for reason, tags := range map[string]string{rbg.ReasonPaused: "1 1 2", rbg.ReasonUpdating: "1 1"} {
		s := running(t, spec{replicas: 2, surge: 1})
		s.image = "app:2"
		s.replicas = 3
		s.paused = reason == rbg.ReasonPaused
		s.held = reason != rbg.ReasonPaused
		s.suffer(s.pod("1"), evict)
		s.wait(time.Hour)
		assert.Equal(t, tags, s.tags(), "only a held role adds nothing")
		assert.Equal(t, reason, s.last.Rollout)
		s.paused, s.held = false, false
		s.converge()
		assert.Equal(t, "2 2 2", s.tags())
	}
}

func TestSurgeComesFirstAndGoesLast(t *testing.T) {
	s := running(t, spec{replicas: 3, surge: 2})
	s.image, s.env = "app:2", "a"
	s.stall(time.Hour)
	assert.Equal(t, []string{"3 4", ""}, []string{s.did("create"), s.did("delete")})
	assert.True(t, s.last.Serving)
	assert.False(t, s.last.Ready)
	s.converge()
	assert.Equal(t, "1 2 0 3 4", s.did("delete"))

	s.events, s.label = nil, "a"
	s.converge()
	assert.Empty(t, s.events, "labels need no surge")
}

func TestSurgeThatIsNoLongerAllowedOrWantedGoes(t *testing.T) {
	s := running(t, spec{replicas: 3, surge: 2})
	s.image = badImage
	s.wait(time.Hour)
	require.Equal(t, "1 1 1 bad bad", s.tags())
	s.surge = 1
	s.wait(time.Hour)
	assert.Equal(t, "1 1 1 bad", s.tags())
	s.image = firstImage
	s.converge()
	assert.Equal(t, "4 3", s.did("delete"))
}

func TestMinReadySecondsSpacesTheUpdates(t *testing.T) {
	s := running(t, spec{replicas: 2, minReady: 20})
	s.image = "app:2"
	s.wait(19 * time.Second)
	assert.Equal(t, "1 2", s.tags())
	assert.EqualValues(t, 2, s.last.Status.ReadyReplicas, "ready is not delayed")
	s.wait(2 * time.Second)
	assert.Equal(t, "2 2", s.tags())
}
