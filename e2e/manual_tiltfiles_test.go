//go:build long

package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/crdlink/crdlink/internal/sandbox"
	"github.com/crdlink/crdlink/internal/testenv"
)

func TestManualTiltfilesAllComeUpAndGoDown(t *testing.T) {
	t.Parallel()
	cluster := testenv.Sandbox(t, sandbox.Options{})
	buildPrograms(t)
	examples := 0
	for _, page := range pages(t) {
		for _, example := range tiltfilesIn(checkoutFile(t, page)) {
			if page == realPodsPage || strings.HasPrefix(example, plainTilt) {
				continue
			}
			examples++
			t.Run(page, func(t *testing.T) {
				p := manualProject(t, cluster, page, example)
				p.ci().Succeeds()
				p.down().Succeeds()
			})
		}
	}
	assert.Greater(t, examples, 20)
}
