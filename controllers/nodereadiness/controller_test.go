package nodereadiness

import (
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdlink/crdlink/controllers/nodereadiness/internal/gatetest"
)

func TestEveryChangeButAHeartbeatIsLookedAt(t *testing.T) {
	node := gatetest.Node("n", "A=True")
	beaten := node.DeepCopy()
	beaten.ResourceVersion = "2"
	beaten.Status.Conditions[0].LastHeartbeatTime = metav1.Now()
	beaten.Status.Conditions[0].Message = "still fine"
	assert.False(t, differ(node, beaten))
	for _, edit := range []string{"A=False", "A=", "A= B=True", "pool=b", "+gate", "done:r"} {
		assert.True(t, differ(node, gatetest.Node("n", "A=True "+edit)), edit)
	}
}
