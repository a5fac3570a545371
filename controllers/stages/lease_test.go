package stages

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/crdlink/crdlink/controllers/stages/internal/language"
	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
)

func TestClaim(t *testing.T) {
	now := metav1.NowMicro()
	for _, test := range []struct {
		name, holder string
		age          time.Duration
		held         bool
		transitions  int32
	}{
		{name: "our own from before a restart", holder: leaseHolder, held: true},
		{name: "somebody else's", holder: "kubelet", age: 39 * time.Second},
		{name: "expired", holder: "kubelet", age: 41 * time.Second, held: true, transitions: 1},
		{name: "unheld", held: true, transitions: 1},
	} {
		lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{ResourceVersion: "1"}, Spec: coordinationv1.LeaseSpec{
			HolderIdentity: &test.holder, LeaseDurationSeconds: new(int32(40)), RenewTime: &metav1.MicroTime{Time: now.Add(-test.age)},
		}}
		assert.Equal(t, test.held, (&leaseKeeper{duration: time.Minute}).claim(lease, now), test.name)
		assert.Equal(t, test.held, *lease.Spec.HolderIdentity == leaseHolder, test.name)
		assert.Equal(t, test.transitions, ptr.Deref(lease.Spec.LeaseTransitions, 0), test.name)
	}
}

func TestHeartbeatStandsInForLeases(t *testing.T) {
	stages, err := Options{}.fixedStages()
	require.NoError(t, err)
	heartbeat := stages[len(stages)-1]
	require.Equal(t, language.Node, heartbeat.Kind)
	node, err := objects.Decode([]byte(`{"apiVersion": "v1", "kind": "Node",
		"status": {"conditions": [{"type": "Ready", "status": "True", "lastHeartbeatTime": "2020-01-01T00:00:00Z"}]}}`))
	require.NoError(t, err)

	matches, err := heartbeat.Matches(node)
	require.NoError(t, err)
	assert.True(t, matches)
	delay, err := heartbeat.Delay(node, time.Date(2020, 1, 1, 0, 0, 5, 0, time.UTC), rand.New(rand.NewPCG(1, 1)))
	require.NoError(t, err)
	assert.Equal(t, 15*time.Second, delay)
	body, err := heartbeat.Actions[0].Patch.Render(nil, node)
	require.NoError(t, err)
	changes, err := heartbeat.Actions[0].Patch.Changes(node, body)
	require.NoError(t, err)
	assert.True(t, changes)
}
