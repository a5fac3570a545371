package plan

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestScalingTouchesOnlyTheHighestIndexes(t *testing.T) {
	s := running(t, spec{replicas: 2, size: 2})
	s.replicas = 4
	s.pass()
	assert.Equal(t, "2-0 2-1 3-0 3-1", s.did("create"))
	s.converge()
	s.replicas, s.held = 2, true
	s.pass()
	assert.Equal(t, "2-0 2-1 3-0 3-1", s.did("delete"))
	assert.EqualValues(t, 4, s.last.Status.Replicas, "they exist until their pods have gone")
	assert.False(t, s.last.Ready)
	s.replicas = 0
	s.converge()
	assert.True(t, s.last.Serving, "no replicas satisfy a dependent")
}

func TestOrderedReadyGoesOneAtATime(t *testing.T) {
	s := newSim(t, spec{replicas: 3, ordered: true, surge: 2})
	s.stall(time.Hour)
	assert.Equal(t, "0", s.did("create"))
	s.converge()

	s.image = "app:2"
	s.stall(time.Hour)
	assert.Equal(t, "0 1 2 3", s.did("create"), "surge too")
	s.converge()
	assert.Equal(t, "4 3", s.did("delete"))

	s.events, s.replicas = nil, 0
	s.stall(time.Hour)
	assert.Equal(t, "2", s.did("delete"))
	s.converge()
	assert.Equal(t, "2 1 0", s.did("delete"))
}

func TestAScaleDownThatIsUndoneHalfWayIsNoFailure(t *testing.T) {
	s := running(t, spec{replicas: 2, size: 2})
	s.replicas = 1
	s.passUntilKilled(func() bool { return s.did("delete") == "" })
	s.sync(s.pod("1-0"))
	s.replicas = 2
	s.pass()
	assert.Empty(t, s.last.Restarted)
	s.converge()
	assert.Equal(t, "1-0 1-1", s.did("create"))
}

func TestARolloutDoesNotCountOnInstancesThatWaitToBeScaledDown(t *testing.T) {
	s := running(t, spec{replicas: 4, ordered: true})
	s.replicas, s.image = 2, "app:2"
	s.stall(0)
	assert.Equal(t, "1", s.did("image"))
}
