package desired

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
)

func TestDefaults(t *testing.T) {
	role := roleOf(t, "leaderWorkerPattern: {TEMPLATE}")
	assert.EqualValues(t, 1, role.Replicas)
	assert.False(t, role.Ordered)
	assert.Equal(t, Rollout{Type: rbg.InPlaceIfPossible, MaxUnavailable: 1}, role.Rollout)
	assert.Equal(t, Restarts{Recreate: true, BaseDelay: 30 * time.Second, MaxDelay: 10 * time.Minute}, role.Restarts)
}

func TestRestartPolicyOfBothGenerations(t *testing.T) {
	const none, recreate = rbg.RestartNone, rbg.RecreateInstance
	for _, c := range []struct {
		config, pattern, role rbg.RestartPolicy
		want                  bool
	}{
		{want: true},
		{role: none},
		{role: rbg.RecreateGroup, want: true},
		{pattern: none, role: recreate},
		{pattern: recreate, role: none, want: true},
		{config: none, pattern: recreate, role: recreate},
		{config: recreate, pattern: none, role: none, want: true},
	} {
		policies := fmt.Sprintf("restartPolicyConfig: {type: %q, baseDelaySeconds: 0, maxDelaySeconds: 5}, restartPolicy: %q}, restartPolicy: %q", c.config, c.pattern, c.role)
		for _, pattern := range []string{"leaderWorkerPattern: {TEMPLATE, ", "customComponentsPattern: {components: [{name: a, TEMPLATE}], "} {
			assert.Equal(t, Restarts{Recreate: c.want, MaxDelay: 5 * time.Second}, roleOf(t, pattern+policies).Restarts, pattern+policies)
		}
	}
	assert.True(t, roleOf(t, "components: [{name: a, TEMPLATE}]").Restarts.Recreate)
	assert.False(t, roleOf(t, "components: [{name: a, TEMPLATE}], restartPolicy: None").Restarts.Recreate)
	assert.False(t, roleOf(t, "STANDALONE, restartPolicy: RecreateRoleInstanceOnPodRestart").Restarts.Recreate)
}

func TestAmountsAreRounded(t *testing.T) {
	for _, c := range []struct {
		replicas                      int
		given                         string
		unavailable, surge, partition int32
	}{
		{10, "maxUnavailable: 25%, maxSurge: 25%, partition: 25%", 2, 3, 2},
		{10, "maxUnavailable: 30%, maxSurge: 30%, partition: 30%", 3, 3, 3},
		{3, "maxUnavailable: 10%", 1, 0, 0},
		{3, "maxUnavailable: 10%, maxSurge: 1%", 0, 1, 0},
		{3, "maxSurge: 2", 1, 2, 0},
		{3, "partition: 9", 1, 0, 9},
		{0, "maxUnavailable: 0, maxSurge: 50%", 1, 0, 0},
		{3, "maxUnavailable: 2147483647, maxSurge: 2147483647, partition: 999999999999999%", 3, 3, 2147483647},
	} {
		got := roleOf(t, fmt.Sprintf("STANDALONE, replicas: %d, rolloutStrategy: {rollingUpdate: {%s}}", c.replicas, c.given)).Rollout
		assert.Equal(t, Rollout{Type: rbg.InPlaceIfPossible, MaxUnavailable: c.unavailable, MaxSurge: c.surge, Partition: c.partition}, got, c.given)
	}
}
