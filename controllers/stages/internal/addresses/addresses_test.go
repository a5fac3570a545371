package addresses

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"
)

func TestCountingSkipsReservedReusesFreedAndWarnsOnce(t *testing.T) {
	warnings := 0
	allocator := Allocator{Overflowed: func(netip.Prefix) { warnings++ }}
	assign := func(pod types.UID) string {
		return allocator.Assign(pod, netip.MustParsePrefix("10.0.0.0/30")).String()
	}
	allocator.Reserve("old", netip.MustParseAddr("10.0.0.2"))
	assert.Equal(t, []string{"10.0.0.1", "10.0.0.3", "10.0.0.2"}, []string{assign("a"), assign("b"), assign("old")})
	assert.Zero(t, warnings)
	allocator.Release("old")
	assert.Equal(t, []string{"10.0.0.2", "10.0.0.4", "10.0.0.5"}, []string{assign("c"), assign("d"), assign("e")})
	assert.Equal(t, 1, warnings)
	assert.Equal(t, "fd00::1", allocator.Assign("a", netip.MustParsePrefix("fd00::/64")).String())
}

func TestEachPodKeepsAnAddressOfItsOwn(t *testing.T) {
	ranges := []netip.Prefix{netip.MustParsePrefix("10.0.0.0/29"), netip.MustParsePrefix("10.0.0.8/29"), netip.MustParsePrefix("10.0.0.0/24")}
	rapid.Check(t, func(t *rapid.T) {
		var allocator Allocator
		held := map[types.UID]netip.Addr{}
		for range 100 {
			pod := types.UID(fmt.Sprint(rapid.IntRange(0, 20).Draw(t, "pod")))
			if rapid.IntRange(0, 3).Draw(t, "action") == 0 {
				allocator.Release(pod)
				delete(held, pod)
				continue
			}
			address := allocator.Assign(pod, rapid.SampledFrom(ranges).Draw(t, "range"))
			for other, taken := range held {
				require.Equal(t, other == pod, taken == address)
			}
			held[pod] = address
		}
	})
}
