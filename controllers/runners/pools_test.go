package runners_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
	"github.com/crdlink/crdlink/internal/runners/fakegithub"
)

const lasting = inApp + ", ephemeral: false"

func TestScaleDownTakesIdleRunnersAndLeavesBusyOnes(t *testing.T) {
	r := simulated(t)
	r.Apply(pool(3, lasting))
	busy := r.awaitPool(3)[0]
	finish := r.occupy(busy)
	r.awaitState(busy, v1alpha1.RunnerBusy)
	r.Patch(deploymentKind, "pool", `{"spec": {"replicas": 0}}`, "scale")
	assert.Equal(t, []string{busy}, r.awaitCount(runnerKind, 1))
	assert.Nil(t, r.runner(busy).DeletionTimestamp)
	finish()
	r.awaitPool(0)
	assert.Empty(t, r.hub.Runners(app))
	r.assertUnregisteredFirst()
}

func TestUnregisteredRunnerHoldsUpNoScaleDownAndIsNoCapacityOnceDraining(t *testing.T) {
	r := manual(t)
	r.Apply(pool(3, inApp))
	names := r.awaitCount(runnerKind, 3)
	r.awaitReason(runnerKind, names[0], "Registering")
	r.register(names[1])
	r.register(names[2])
	r.Apply(pool(1, inApp))
	r.awaitCount(runnerKind, 2)
	r.awaitReason(runnerKind, names[0], "Draining")
	r.awaitReason(deploymentKind, "pool", "Available", "1 of 1")

	r.Apply(pool(2, inApp))
	r.awaitCount(runnerKind, 3)
	r.until("the status sets the draining runner apart", func() bool {
		status := r.pool().Status
		return status.Replicas == 2 && status.ReadyReplicas == 1 && status.DrainingReplicas == 1
	})
}

func TestLaggingCacheCausesNoDuplicates(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.controller.WatchLag = 50 * time.Millisecond
	r.start().simulate().Apply(pool(5, inApp))
	r.awaitPool(5)
	r.Apply(pool(2, inApp))
	r.awaitPool(2)
	for message, count := range map[string]int{"Created replica set": 1, "Created runner": 5, "Created pod": 5, "Deleted runner": 3, "metadata.finalizers": 1} {
		assert.Equal(t, count, r.timesLogged(message), message)
	}
}

func TestRolloutWaitsForTheNewSetAndThenForOldJobs(t *testing.T) {
	r := manual(t)
	r.Apply(pool(2, inApp+", image: one"))
	old := r.awaitCount(runnerKind, 2)
	for _, name := range old {
		r.register(name)
	}
	finish := r.occupy(old[0])

	r.Apply(pool(2, inApp+", image: two"))
	fresh := slices.DeleteFunc(r.awaitCount(runnerKind, 4), func(name string) bool { return slices.Contains(old, name) })
	r.register(fresh[0])
	r.awaitReason(deploymentKind, "pool", "Registering", "1 of 2", fresh[1])
	status := r.pool().Status
	assert.Equal(t, []int32{2, 4, 2, 3, 3}, []int32{status.DesiredReplicas, status.Replicas, status.UpdatedReplicas, status.ReadyReplicas, status.AvailableReplicas})
	assert.Equal(t, "runner-deployment-name=pool", status.Selector)

	r.register(fresh[1])
	r.awaitRemoved(old[1])
	r.awaitReason(deploymentKind, "pool", "RollingOut", "waiting for 1 of an older template")
	r.requireAlive(old[0])
	finish()
	assert.Equal(t, fresh, r.awaitPool(2))
	set := r.Get(setKind, r.awaitCount(setKind, 1)[0])
	require.NotEmpty(t, set.GetLabels()["runner-template-hash"])
	assert.Subset(t, r.pod(fresh[0]).Labels, set.GetLabels())
	r.assertUnregisteredFirst()
}

func TestBrokenTemplateLeavesOldRunnersServingAndARevertReusesTheirSet(t *testing.T) {
	r := simulated(t)
	r.Apply(pool(2, inApp))
	runners := r.awaitPool(2)
	sets := r.names(setKind)
	r.Apply(pool(2, inApp, `crdlink.dev/simulate-image-pull-failure: "true"`))
	r.awaitReason(deploymentKind, "pool", "ImagePullBackOff", "0 of 2", "container runner cannot start")
	r.awaitRequests(fakegithub.ListRunners, 2)
	assert.EqualValues(t, 2, r.pool().Status.ReadyReplicas)

	r.Apply(pool(2, inApp))
	assert.Equal(t, runners, r.awaitPool(2))
	assert.Equal(t, sets, r.names(setKind))
}
