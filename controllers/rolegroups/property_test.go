package rolegroups_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/internal/testenv"
)

// chaos is a role of pairs under the things that can happen to one.
type chaos struct {
	*rig
	draw                     *rapid.T
	maxUnavailable, maxSurge int
	replicas, image, args    int
	// fewest is the least that replicas has been since the group last settled.
	fewest int
	harmed map[types.UID]bool
	mends  []func()

	pods   *history[*corev1.Pod]
	judged int
	// instances holds the pods by instance and name, as far as they have been judged.
	instances map[string]map[string]*corev1.Pod
	// excused are the instances that are down, or may go down, through the test's doing.
	excused map[string]bool
}

func TestAvailabilityHoldsThroughEditsFailuresAndRestarts(t *testing.T) {
	testenv.CostlyProperty(t, 3, func(draw *rapid.T) {
		c := &chaos{
			rig: newRig(testenv.Case(t, draw)), draw: draw, replicas: 3,
			harmed: map[types.UID]bool{}, instances: map[string]map[string]*corev1.Pod{}, excused: map[string]bool{},
		}
		c.maxSurge = rapid.IntRange(0, 1).Draw(draw, "maxSurge")
		c.maxUnavailable = 1 - c.maxSurge
		c.controller.WatchLag = rapid.SampledFrom([]time.Duration{0, 10 * time.Millisecond}).Draw(draw, "lag")
		c.pods = record[*corev1.Pod](c.rig, &corev1.PodList{})
		c.controller.Start()
		c.apply()
		c.settle()
		steps := map[string]func(){
			"scale": c.scale, "image": func() { c.image++; c.apply() }, "args": func() { c.args++; c.apply() },
			"restart": c.controller.Start, "delete": c.deletePod, "crash": c.crashPod,
		}
		// The round without failures has no excuses.
		edits := []string{"scale", "image", "args", "restart", "restart"}
		for _, round := range [][]string{edits, append(edits, "delete", "crash")} {
			for _, name := range rapid.Permutation(round).Draw(draw, "steps") {
				steps[name]()
				c.letItAct()
			}
			c.settle()
		}
	})
}

func (c *chaos) apply() {
	c.fewest = min(c.fewest, c.replicas)
	pattern := template(fmt.Sprintf("image: v%d, args: [v%d]", c.image, c.args)) + ", restartPolicyConfig: {baseDelaySeconds: 0}"
	c.Apply(app(pairs("web", c.replicas, pattern, rolling(fmt.Sprintf("maxUnavailable: %d, maxSurge: %d", c.maxUnavailable, c.maxSurge)))))
}

func (c *chaos) scale() {
	c.replicas = rapid.IntRange(2, 4).Draw(c.draw, "replicas")
	c.apply()
}

func (c *chaos) victim() *corev1.Pod {
	pods := c.list(&corev1.PodList{}).(*corev1.PodList).Items
	pod := &pods[rapid.IntRange(0, 9).Draw(c.draw, "pod")%len(pods)]
	c.harmed[pod.UID] = true
	return pod
}

func (c *chaos) deletePod() {
	pod := c.victim()
	_ = c.client.Delete(c.T.Context(), pod, client.Preconditions{UID: &pod.UID}) // It may have gone by itself.
}

func (c *chaos) crashPod() { c.mends = append(c.mends, c.crash(c.victim())) }

// letItAct ends after a drawn number of the controller's writes, or a moment, so that the next step finds work half done.
func (c *chaos) letItAct() {
	writes := c.controller.Writes.Load() + rapid.Int64Range(0, 30).Draw(c.draw, "writes")
	began := time.Now()
	c.until("the controller has acted", func() bool { return c.controller.Writes.Load() >= writes || time.Since(began) > 200*time.Millisecond })
}

// settle waits until the pods are those of the spec and no others, and judges how they got there.
func (c *chaos) settle() {
	for _, mend := range c.mends {
		mend()
	}
	var want []string
	for i := range 2 * c.replicas {
		want = append(want, fmt.Sprintf("app-web-%d-%d v%d [v%d] true", i/2, i%2, c.image, c.args))
	}
	c.until(fmt.Sprint("the pods are ", want), func() bool {
		c.awaitSettled("app")
		var got []string
		for _, pod := range c.list(&corev1.PodList{}).(*corev1.PodList).Items {
			got = append(got, fmt.Sprint(pod.Name, " ", pod.Spec.Containers[0].Image, " ", pod.Spec.Containers[0].Args, serves(&pod)))
		}
		return slices.Equal(want, got)
	})
	versions := c.pods.all()
	for _, v := range versions[c.judged:] {
		c.judge(v)
	}
	c.judged, c.fewest = len(versions), c.replicas
}

func serves(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil &&
		slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady }) &&
		!slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Status != corev1.ConditionTrue })
}

func (c *chaos) judge(v version[*corev1.Pod]) {
	pod, instance := v.object, v.object.Labels[rbg.InstanceNameLabel]
	c.draw.Logf("%s %s %.4s %s %s: serves %t, harmed %t, deleted %t", pod.ResourceVersion, pod.Name, pod.UID,
		pod.Spec.Containers[0].Image, pod.Spec.Containers[0].Args, serves(pod), c.harmed[pod.UID], v.deleted)
	if c.instances[instance] == nil {
		c.instances[instance] = map[string]*corev1.Pod{}
	}
	c.instances[instance][pod.Name] = pod
	if v.deleted {
		delete(c.instances[instance], pod.Name)
	}
	c.excused[instance] = c.excused[instance] || c.harmed[pod.UID] && !serves(pod)
	var available []string
	for name, byName := range c.instances {
		pods := slices.Collect(maps.Values(byName))
		if len(pods) == 2 {
			require.Equal(c.draw, pods[0].Spec.Containers[0].Args, pods[1].Spec.Containers[0].Args, "%s mixes old pods with their replacements", name)
		}
		serving := len(pods) == 2 && serves(pods[0]) && serves(pods[1])
		if serving && !c.harmed[pods[0].UID] && !c.harmed[pods[1].UID] {
			c.excused[name] = false
		}
		if serving || c.excused[name] {
			available = append(available, name)
		}
	}
	require.GreaterOrEqual(c.draw, len(available), c.fewest-c.maxUnavailable, "only %v are available after a change to %s", available, pod.Name)
}
