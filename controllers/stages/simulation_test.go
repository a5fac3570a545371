package stages

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
)

func idleSimulation(t *testing.T, options Options) *simulation {
	scope, err := options.Manage.compile()
	require.NoError(t, err)
	sim := newSimulation(t.Context(), &controller{scope: scope}, options, nil)
	t.Cleanup(sim.nodeScheduler.queue.ShutDown)
	t.Cleanup(sim.podScheduler.queue.ShutDown)
	nodeHandler{sim}.Listed()
	return sim
}

func seeNode(t *testing.T, sim *simulation, name, metadata, spec string) {
	nodeHandler{sim}.Changed(packed(t, objects.Nodes, `{"metadata": {"name": %q, "uid": %[1]q %s}, "spec": {%s}}`, name, metadata, spec))
}

const (
	fakeLabel      = `, "labels": {"type": "fake"}`
	fakeAnnotation = `, "annotations": {"kwok.x-k8s.io/node": "fake"}`
)

func TestSelectionOfNodes(t *testing.T) {
	nodes := map[string]string{"real": "", "labelled": fakeLabel, "annotated": fakeAnnotation, "both": fakeLabel + fakeAnnotation}
	for selection, want := range map[Selection][]string{
		{AllNodes: true}:                             {"real", "labelled", "annotated", "both"},
		{SingleNode: "labelled"}:                     {"labelled"},
		{NodeLabels: "type in (fake, other)"}:        {"labelled", "both"},
		{NodeAnnotations: "kwok.x-k8s.io/node=fake"}: {"annotated", "both"},

		{NodeLabels: "type", NodeAnnotations: "kwok.x-k8s.io/node"}: {"both"},
	} {
		sim := idleSimulation(t, Options{Manage: selection})
		var played []string
		for name, metadata := range nodes {
			seeNode(t, sim, name, metadata, "")
			if (podHandler{sim}).manages(packed(t, objects.Pods, `{"spec": {"nodeName": %q}}`, name)) {
				played = append(played, name)
			}
		}
		assert.ElementsMatch(t, want, played, "%+v", selection)
		assert.False(t, podHandler{sim}.manages(packed(t, objects.Pods, `{"spec": {}}`)), "an unscheduled pod")
	}
}

func TestOnlyOurOwnPodsAreEndedWhenTheirNodeIsGone(t *testing.T) {
	sim := idleSimulation(t, Options{Manage: Selection{NodeLabels: "type=fake"}})
	seeNode(t, sim, "fake", fakeLabel, "")
	seeNode(t, sim, "real", "", "")
	nodeHandler{sim}.Deleted("fake")
	nodeHandler{sim}.Deleted("real")
	for _, test := range []struct {
		name, node, deleted, containerID string
		played                           bool
	}{
		{name: "deleted, on our node", node: "fake", deleted: "2030-01-01T00:00:00Z", played: true},
		{name: "not deleted", node: "fake"},
		{name: "on a real node", node: "real", deleted: "2030-01-01T00:00:00Z", containerID: "containerd://1"},
		{name: "on a node that was never seen", node: "unknown", deleted: "2030-01-01T00:00:00Z"},
		{name: "played before a restart", node: "unknown", deleted: "2030-01-01T00:00:00Z", containerID: "simulated://1", played: true},
	} {
		pod := packed(t, objects.Pods, `{"metadata": {"deletionTimestamp": %q}, "spec": {"nodeName": %q}, "status": {"containerStatuses": [{"containerID": %q}]}}`,
			test.deleted, test.node, test.containerID)
		assert.Equal(t, test.played, podHandler{sim}.manages(pod), test.name)
	}
}

func TestNodeIsLeftAloneUnlessSelectedWithItsLeaseHeld(t *testing.T) {
	sim := idleSimulation(t, Options{Manage: Selection{NodeLabels: "type=fake"}})
	keepers := 0
	sim.keepLease = func(string, types.UID) context.CancelFunc {
		keepers++
		return func() { keepers-- }
	}
	check := func(wantKeepers int, wantManaged bool, when string) {
		assert.Equal(t, wantKeepers, keepers, when)
		assert.Equal(t, wantManaged, sim.nodes["n"].managed, when)
	}
	seeNode(t, sim, "n", "", "")
	check(0, false, "not selected")
	seeNode(t, sim, "n", fakeLabel, "")
	check(1, false, "selected")
	sim.setManaged("n", "n", true)
	seeNode(t, sim, "n", fakeLabel, "")
	check(1, true, "lease held")
	seeNode(t, sim, "n", "", "")
	sim.setManaged("n", "n", true)
	check(0, false, "a renewal ended after the label went")
}

func TestPodAddressesComeFromTheNodesRangesElseTheFlag(t *testing.T) {
	sim := idleSimulation(t, Options{Manage: Selection{AllNodes: true}, PodRange: netip.MustParsePrefix("10.9.0.0/24")})
	seeNode(t, sim, "dual", "", `"podCIDRs": ["10.1.0.0/24", "fd00::/64"]`)
	seeNode(t, sim, "plain", "", "")
	seeNode(t, sim, "other", "", "")
	assert.Equal(t, []string{"10.1.0.1", "fd00::1"}, sim.PodIPs("a", "dual"))
	assert.Equal(t, []string{"10.9.0.1"}, sim.PodIPs("b", "plain"))
	assert.Equal(t, []string{"10.9.0.2"}, sim.PodIPs("c", "other"), "nodes with one range share a pool")
	assert.Empty(t, sim.PodIPs("d", "unknown"))
	podHandler{sim}.Deleted("b")
	assert.Equal(t, []string{"10.9.0.1"}, sim.PodIPs("d", "other"))
}

func TestDeletedNodeIsForgottenOnceItHasNoPods(t *testing.T) {
	sim := idleSimulation(t, Options{Manage: Selection{NodeLabels: "type=fake"}})
	sim.podScheduler.Changed(packed(t, objects.Pods, `{"metadata": {"uid": "p"}, "spec": {"nodeName": "occupied"}}`))
	for _, name := range []string{"empty", "occupied", "recent"} {
		for earlier := range sim.deletedAt {
			sim.deletedAt[earlier] = time.Now().Add(-time.Hour)
		}
		seeNode(t, sim, name, fakeLabel, "")
		nodeHandler{sim}.Deleted(types.UID(name))
	}
	assert.ElementsMatch(t, []string{"occupied", "recent"}, slices.Collect(maps.Keys(sim.deletedAt)))
}
