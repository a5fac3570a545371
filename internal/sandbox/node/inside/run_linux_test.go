package inside

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/crdlink/crdlink/internal/sandbox/node/layout"
)

func TestANodeRefusesToStartOutsideItsOwnNamespaces(t *testing.T) {
	assert.ErrorIs(t, Run(t.Context(), strings.NewReader(""), io.Discard), errNotIsolated)
	assert.ErrorIs(t, checkIsolation(layout.Settings{}), errNotIsolated)
	for _, same := range layout.Namespaces {
		host := map[string]string{}
		for _, name := range layout.Namespaces {
			host[name] = "another"
		}
		host[same], _ = os.Readlink("/proc/self/ns/" + same)
		assert.ErrorContains(t, checkIsolation(layout.Settings{HostNamespaces: host}), "the "+same+" namespace is not new")
	}
}
