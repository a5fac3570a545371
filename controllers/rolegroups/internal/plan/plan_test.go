package plan

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
)

func TestNoPodIsReadyUntilItsWholeInstanceRuns(t *testing.T) {
	s := newSim(t, spec{replicas: 2, size: 2})
	s.pass()
	s.pod("1-1").sick = true
	s.wait(time.Hour)
	for name, want := range map[string]bool{"0-0": true, "0-1": true, "1-0": false, "1-1": false} {
		assert.Equal(t, want, s.pod(name).is(rbg.InstancePodReady), name)
		assert.True(t, s.pod(name).is(rbg.InPlaceUpdateReady), name)
	}
	assert.Equal(t, rbg.RoleStatus{Name: "r", Replicas: 2, ReadyReplicas: 1, UpdatedReplicas: 2, Instances: s.records}, s.last.Status)
	assert.False(t, s.last.Serving)
	assert.Equal(t, rbg.ReasonUpToDate, s.last.Rollout, "starting is no update")
}

// The pods are the cache's own.
func TestAPassLeavesItsInputAlone(t *testing.T) {
	s := running(t, spec{replicas: 2, size: 2})
	s.image, s.label = "app:2", "a"
	for s.pass(); s.last.Rollout != rbg.ReasonUpToDate; s.pass() {
		s.syncSome(func(*simPod) bool { return true })
		input := s.input()
		var copies []*corev1.Pod
		for _, pod := range input.Pods {
			copies = append(copies, pod.DeepCopy())
		}
		Role(input)
		require.Equal(t, copies, input.Pods)
	}
}

// Allocations stand for the work done, as time would on a quiet machine.
func TestAPassIsLinearInPods(t *testing.T) {
	for name, shape := range map[string]func(pods int32) spec{
		"many instances": func(pods int32) spec { return spec{replicas: pods / 2, size: 2, maxUnavailable: pods} },
		"one instance":   func(pods int32) spec { return spec{replicas: 1, size: pods} },
	} {
		rollout := func(pods int32) (allocations float64) {
			s := running(t, shape(pods))
			s.image = "app:2"
			for range 10 {
				input := s.input()
				allocations += testing.AllocsPerRun(1, func() { Role(input) })
				s.pass()
				s.syncSome(func(*simPod) bool { return true })
			}
			require.Equal(t, rbg.ReasonUpToDate, s.last.Rollout)
			return allocations
		}
		assert.Less(t, rollout(300), 11*rollout(30), name)
	}
}
