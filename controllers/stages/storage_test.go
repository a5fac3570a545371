package stages

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestClaimsAndVolumesArePlayedOnlyOnRequest(t *testing.T) {
	kinds := func(set Set) map[string]bool {
		stages, err := Options{Stages: set}.fixedStages()
		require.NoError(t, err)
		found := map[string]bool{}
		for _, stage := range stages {
			found[stage.Kind.Kind] = true
		}
		return found
	}
	assert.Equal(t, map[string]bool{"pod": true, "node": true}, kinds(Set{}))
	assert.Equal(t, map[string]bool{"pod": true, "node": true, "persistentvolumeclaim": true, "persistentvolume": true}, kinds(Set{}.WithSimulatedStorage()))
}
