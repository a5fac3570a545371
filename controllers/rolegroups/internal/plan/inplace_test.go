package plan

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
)

func TestImagesChangeOnlyAfterTheGracePeriod(t *testing.T) {
	s := running(t, spec{replicas: 1, size: 2, grace: 30})
	s.workerImage = "app:2"
	s.wait(29 * time.Second)
	assert.False(t, s.pod("0-0").is(corev1.PodReady), "the whole instance drains")
	s.converge()
	assert.WithinDuration(t, s.when("drain", "0-1")[0].Add(30*time.Second), s.when("image", "0-1")[0], time.Second)

	s.events, s.workerImage = nil, "app:3"
	s.wait(time.Second)
	s.workerImage = "app:2"
	s.converge()
	assert.Empty(t, s.did("image"), "an edit that is undone while draining restarts nothing")
}

func TestTheGateWaitsForTheNewContainer(t *testing.T) {
	for _, image := range []string{"app:2", twinImage} {
		s := running(t, spec{replicas: 1})
		s.image = image
		s.stall(time.Hour)
		assert.False(t, s.pod("0").is(rbg.InPlaceUpdateReady), image)
		s.wait(0)
		assert.True(t, s.last.Ready, image)
		assert.Equal(t, rbg.ReasonUpToDate, s.last.Rollout, image)
	}
}

func TestTheGateOpensForTheWantedImageWhereContainersHaveNoID(t *testing.T) {
	s := running(t, spec{replicas: 1})
	s.pod("0").container().ContainerID, s.image = "", "app:2"
	s.stall(0)
	s.pod("0").container().Image = "docker.io/library/app:2"
	s.stall(0)
	assert.True(t, s.last.Ready)
	assert.Equal(t, rbg.ReasonUpToDate, s.last.Rollout)
}

// startLate has the kubelet act on the image that it has read, and then stall again.
func (s *sim) startLate(pod *simPod, stall time.Duration) {
	pod.sync(s.now)
	s.stall(0)
	pod.publish(s.now)
	s.stall(stall)
}

func TestUpdatesInARowAreNoCrashYetTheNextCrashIs(t *testing.T) {
	for name, c := range map[string]struct {
		from, second, third string
		delay               time.Duration
	}{
		"onwards":                      {firstImage, "app:2", "app:3", time.Second},
		"onwards, very slowly":         {firstImage, "app:2", "app:3", time.Hour},
		"and back":                     {firstImage, "app:2", firstImage, time.Second},
		"and back, very slowly":        {firstImage, "app:2", firstImage, time.Hour},
		"to a tag of the same digest":  {"app:2", firstImage, twinImage, time.Second},
		"between tags of one digest":   {firstImage, twinImage, firstImage, time.Second},
		"through one that is not kept": {firstImage, badImage, firstImage, time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, spec{replicas: 1, size: 1, image: c.from})
			pod := s.pod("0-0")
			s.image = c.second
			s.stall(0)
			pod.sync(s.now)
			s.image = c.third
			s.stall(11*time.Second + c.delay)
			require.Equal(t, c.third, pod.image())
			s.startLate(pod, c.delay)
			require.Equal(t, c.second, pod.started)
			if c.delay < restartTimeout {
				assert.Equal(t, rbg.ReasonUpdating, s.last.Rollout, "the wrong image runs")
			}
			s.converge()
			assert.Empty(t, s.did("delete"))

			s.suffer(pod, crash)
			s.converge()
			assert.Equal(t, "0-0", s.did("delete"))
		})
	}
}

func TestAnImageThatTheKubeletSkippedOrCouldNotPullDelaysNothing(t *testing.T) {
	for _, c := range []struct {
		second, third string
		kubelets      bool
	}{{"app:2", "app:3", false}, {badImage, firstImage, true}} {
		s := running(t, spec{replicas: 1, size: 1})
		s.image = c.second
		s.run(time.Minute, c.kubelets)
		s.image = c.third
		s.stall(0)
		s.wait(0)
		assert.Equal(t, rbg.ReasonUpToDate, s.last.Rollout, c)
		s.suffer(s.pod("0-0"), crash)
		s.wait(0)
		assert.Equal(t, "0-0", s.did("delete"), c)
	}
}

func TestAContainerKnownByTheNewTagIsStillToRestart(t *testing.T) {
	s := running(t, spec{replicas: 2, size: 1})
	s.image = twinImage
	s.converge()
	s.image = firstImage
	s.stall(30 * time.Second)
	assert.True(t, s.pod("1-0").is(rbg.InPlaceUpdateReady))
	assert.Equal(t, twinImage, s.pod("0-0").image(), "the rollout does not count on it")
	s.converge()
	assert.Empty(t, s.did("delete"))
}

func TestAnUpdateKeepsWhatOthersHaveAddedToAPod(t *testing.T) {
	s := running(t, spec{replicas: 1, label: "old"})
	pod := s.pod("0")
	pod.Labels["theirs"], pod.Spec.Containers = "kept", append([]corev1.Container{{Name: "proxy", Image: "proxy"}}, pod.Spec.Containers...)
	s.label, s.image = "new", "app:2"
	s.stall(0)
	assert.Subset(t, pod.Labels, map[string]string{"theirs": "kept", "new": "set"})
	assert.NotContains(t, pod.Labels, "old")
	assert.Equal(t, []string{"proxy", "app:2"}, []string{pod.Spec.Containers[0].Image, pod.Spec.Containers[1].Image})
}

func TestNoImageChangesUntilTheWholeInstanceIsUnmonitored(t *testing.T) {
	s := running(t, spec{replicas: 1, size: 2})
	s.image = "app:2"
	for steps := 0; s.passUntilKilled(func() bool { steps++; return steps == 1 }); {
		steps = 0
	}
	s.converge()
	assert.Equal(t, "0-0 0-1", s.did("image"))
}
