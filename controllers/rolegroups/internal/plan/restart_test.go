package plan

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
)

func TestWhatAMishapRecreates(t *testing.T) {
	for cause, c := range map[string]struct {
		mishap func(*simPod, *sim)
		// alone is what is created when the mishap does not count against the instance.
		alone string
	}{
		"container main of pod g-r-1-1 restarted": {crash, ""},
		"pod g-r-1-1 failed":                      {fail, "1-1"},
		"pod g-r-1-1 was deleted":                 {evict, "1-1"},
		"g-r-1-1 was deleted":                     {vanish, "1-1"},
	} {
		s := running(t, spec{replicas: 3, size: 2})
		s.suffer(s.pod("1-1"), c.mishap)
		s.pass()
		require.Len(t, s.last.Restarted, 1, cause)
		assert.Regexp(t, "^Recreating instance g-r-1: .*"+cause, s.last.Restarted[0])
		s.converge()
		assert.Equal(t, "1-0 1-1", s.did("create"), cause)

		unmonitored := newSim(t, spec{replicas: 3, size: 2})
		unmonitored.pass()
		unmonitored.pod("1-0").sick = true
		unmonitored.wait(time.Hour)
		for name, s := range map[string]*sim{
			"None":        running(t, spec{replicas: 3, size: 2, policy: rbg.RestartNone}),
			"Ignore":      running(t, spec{replicas: 3, size: 2, ignoreWorkers: true}),
			"unmonitored": unmonitored,
		} {
			s.events = nil
			c.mishap(s.pod("1-1"), s)
			s.stall(0)
			s.pod("1-0").sick = false
			s.converge()
			assert.Equal(t, c.alone, s.did("create"), "%s: %s", name, cause)
		}
	}
}

func TestASucceededPodIsLeftAlone(t *testing.T) {
	s := running(t, spec{replicas: 1, size: 2})
	s.pod("0-1").Status.Phase = corev1.PodSucceeded
	s.wait(time.Hour)
	assert.Empty(t, s.events)
	assert.Equal(t, "pod g-r-0-1: Succeeded", s.last.Hindrance)
}

func TestAPodThatFailsAtOnceIsNotReplacedInATightLoop(t *testing.T) {
	s := newSim(t, spec{replicas: 1})
	s.pass()
	s.suffer(s.pod("0"), fail)
	s.converge()
	assert.GreaterOrEqual(t, s.when("delete", "0")[0].Sub(s.when("create", "0")[0]), minLifetime)
}

func TestBackOffDoublesToItsLimitAndIsReset(t *testing.T) {
	s := running(t, spec{replicas: 1, size: 2})
	for i, seconds := range []int{0, 30, 60, 120, 240, 480, 600, 600} {
		crashed := s.pod("0-1")
		delay := time.Duration(seconds) * time.Second
		s.suffer(crashed, fail)
		if delay > 0 {
			s.wait(delay - time.Second)
			require.Same(t, crashed, s.pod("0-1"), "the pod is kept for its logs")
			assert.Equal(t, "pod g-r-0-1 failed, and its instance waits to be recreated", s.last.Hindrance)
			s.wait(2 * time.Second)
		}
		s.wait(0)
		require.NotSame(t, crashed, s.pod("0-1"), delay)
		require.EqualValues(t, i+1, s.records[0].RestartCount)
	}
	s.wait(1199 * time.Second)
	assert.EqualValues(t, 8, s.records[0].RestartCount)
	s.wait(2 * time.Second)
	assert.Zero(t, s.records[0].RestartCount)
}

func TestAFixDoesNotWaitForTheBackOff(t *testing.T) {
	s := running(t, spec{replicas: 1, size: 2})
	for range 2 {
		s.suffer(s.pod("0-0"), crash)
		s.wait(0)
	}
	s.image = "app:2"
	s.wait(0)
	assert.Equal(t, "2 2", s.tags())
}

func TestIgnoreCanBeSetAndLiftedOnALivePod(t *testing.T) {
	s := running(t, spec{replicas: 1, size: 2})
	s.pod("0-1").Annotations[rbg.RestartTriggerAnnotation] = rbg.IgnoreRestarts
	s.suffer(s.pod("0-1"), crash)
	s.converge()
	delete(s.pod("0-1").Annotations, rbg.RestartTriggerAnnotation)
	s.converge()
	assert.Empty(t, s.events, "a restart from while it was ignored does not count later")

	s.pod("0-1").Annotations[rbg.RestartTriggerAnnotation] = rbg.IgnoreRestarts
	s.suffer(s.pod("0-1"), evict)
	s.converge()
	assert.Equal(t, "0-1", s.did("create"))
}
