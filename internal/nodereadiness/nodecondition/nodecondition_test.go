package nodecondition

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestWhenAConditionIsWritten(t *testing.T) {
	then := metav1.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	other := corev1.NodeCondition{Type: "Other", Status: "False"}
	last := corev1.NodeCondition{Type: "Ours", Status: "True", Reason: "R", Message: "m", LastHeartbeatTime: then, LastTransitionTime: metav1.NewTime(then.Add(-time.Hour))}
	for name, c := range map[string]struct {
		status          corev1.ConditionStatus
		reason, message string
		later           time.Duration
		written, flips  bool
	}{
		"nothing new":         {"True", "R", "m", time.Minute - 1, false, false},
		"a heartbeat is due":  {"True", "R", "m", time.Minute, true, false},
		"the clock went back": {"True", "R", "m", -time.Second, true, false},
		"a new reason":        {"True", "S", "m", time.Second, true, false},
		"a new message":       {"True", "R", "n", time.Second, true, false},
		"a new status":        {"False", "R", "m", time.Second, true, true},
	} {
		t.Run(name, func(t *testing.T) {
			node := &corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{last, other}}}
			now := metav1.NewTime(then.Add(c.later))
			want := corev1.NodeCondition{Type: "Ours", Status: c.status, Reason: c.reason, Message: c.message}
			assert.Equal(t, c.written, set(node, want, now.Time, time.Minute))

			want.LastHeartbeatTime, want.LastTransitionTime = last.LastHeartbeatTime, last.LastTransitionTime
			if c.written {
				want.LastHeartbeatTime = now
			}
			if c.flips {
				want.LastTransitionTime = now
			}
			assert.Equal(t, []corev1.NodeCondition{want, other}, node.Status.Conditions)
		})
	}
}
