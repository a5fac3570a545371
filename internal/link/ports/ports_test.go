package ports

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/internal/link/pods"
	"github.com/crdlink/crdlink/internal/link/readiness"
)

func TestWhichPodAForwardGoesTo(t *testing.T) {
	pod := func(name string, age int, verdict readiness.Verdict, selected bool, ports ...int32) pods.Pod {
		return pods.Pod{
			Name: name, UID: types.UID(name), Created: time.Unix(int64(100-age), 0), Phase: corev1.PodRunning,
			Result: readiness.Result{Verdict: verdict}, Selected: selected, Ports: ports,
		}
	}
	const ready, waiting = readiness.Ready, readiness.Waiting
	for name, c := range map[string]struct {
		forward       Forward
		linked        []pods.Pod
		current, want string
	}{
		"the one that declares it":       {Forward{Local: 80}, []pods.Pod{pod("old", 9, ready, false, 80), pod("new", 1, ready, true, 81)}, "", "old:80"},
		"not before that one is ready":   {Forward{Local: 80}, []pods.Pod{pod("old", 9, waiting, false, 80), pod("new", 1, ready, false)}, "", ""},
		"a debugger's, on a paused pod":  {Forward{Local: 1, Remote: 2345}, []pods.Pod{pod("app", 1, waiting, false, 80)}, "", "app:2345"},
		"one number, as in Tilt":         {Forward{Local: 9000}, []pods.Pod{pod("app", 1, ready, false, 80, 81)}, "", "app:80"},
		"one number, and no port at all": {Forward{Local: 9000}, []pods.Pod{pod("app", 1, ready, false)}, "", "app:9000"},
		"a paused one stays":             {Forward{Local: 80}, []pods.Pod{pod("app", 9, waiting, false, 80)}, "app", "app:80"},
		"unless another is ready":        {Forward{Local: 80}, []pods.Pod{pod("app", 9, waiting, false, 80), pod("new", 1, ready, false, 80)}, "app", "new:80"},
		"the current one stays":          {Forward{Local: 80}, []pods.Pod{pod("old", 9, ready, false, 80), pod("new", 1, ready, false, 80)}, "old", "old:80"},
		"until a selected one comes":     {Forward{Local: 80}, []pods.Pod{pod("old", 1, ready, false, 80), pod("chosen", 9, ready, true, 80)}, "old", "chosen:80"},
	} {
		got := ""
		if to, found := c.forward.ToPod(c.linked, types.UID(c.current)); found {
			got = fmt.Sprint(to.Pod, ":", to.Port)
		}
		assert.Equal(t, c.want, got, name)
	}
}
