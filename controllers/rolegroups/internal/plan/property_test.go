package plan

import (
	"cmp"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/internal/testenv"
)

// slowestKubelet is within restartTimeout. Beyond it, a restart between tags of one digest cannot be told from a crash.
const slowestKubelet = 50 * time.Second

func pick[T any](t *rapid.T, label string, choices ...T) T {
	return rapid.SampledFrom(choices).Draw(t, label)
}

func (s *sim) drawStrategy(t *rapid.T) {
	s.update = pick(t, "update", rbg.InPlaceIfPossible, rbg.InPlaceIfPossible, rbg.InPlaceOnly, rbg.RecreatePod)
	s.maxUnavailable, s.surge = pick[int32](t, "maxUnavailable", 0, 1, 2), pick[int32](t, "surge", 0, 0, 1, 2)
	s.partition = pick[int32](t, "partition", 0, 0, 0, 1, 5)
	s.paused = pick(t, "paused", false, false, false, true)
	s.grace, s.minReady = pick[int32](t, "grace", 0, 0, 15), pick[int32](t, "minReady", 0, 0, 5)
	s.ordered, s.policy = pick(t, "ordered", false, false, true), pick(t, "policy", "", "", rbg.RestartNone)
}

// actions are all that can happen to a role. Each edit and mishap leaves it to chance when the controller hears of it.
func (s *sim) actions(t *rapid.T) map[string]func() {
	mishap := func(mishap func(*simPod, *sim)) func() {
		return func() {
			if pods := s.sorted(); len(pods) > 0 {
				s.suffer(pods[rapid.IntRange(0, len(pods)-1).Draw(t, "pod")], mishap)
			}
		}
	}
	return map[string]func(){
		"image":     func() { s.image = pick(t, "image", firstImage, "app:2", twinImage, "app:3", badImage) },
		"workers":   func() { s.workerImage = pick(t, "image", "", firstImage, "app:2") },
		"label":     func() { s.label = pick(t, "label", "", "a") },
		"structure": func() { s.env, s.size = pick(t, "env", "", "a"), pick(t, "size", s.size, 0, 1, 2, 3) },
		"scale":     func() { s.replicas = rapid.Int32Range(0, 4).Draw(t, "replicas") },
		"strategy":  func() { s.drawStrategy(t) },
		"hold":      func() { s.held = pick(t, "held", false, true) },
		"crash":     mishap(crash), "fail": mishap(fail), "evict": mishap(evict), "vanish": mishap(vanish),
		"lose status": func() { s.records = nil },
		"lose revision": func() {
			if hashes := slices.Sorted(maps.Keys(s.revisions)); len(hashes) > 0 {
				delete(s.revisions, pick(t, "revision", hashes...))
			}
		},
		"kill":     func() { s.passUntilKilled(func() bool { return rapid.Bool().Draw(t, "taken") }) },
		"control":  func() { s.untilQuiet(false) },
		"kubelets": func() { s.syncSome(func(*simPod) bool { return rapid.Bool().Draw(t, "synced") }) },
		"round":    func() { s.pass(); s.syncSome(func(*simPod) bool { return true }) },
		"settle":   func() { s.untilQuiet(true) },
		"time": func() {
			s.now = s.now.Add(pick(t, "time", 11*time.Second, time.Second, 31*time.Second, 25*time.Minute))
			for range 3 {
				s.syncSome(func(pod *simPod) bool { return pod.behind() && s.now.Sub(pod.behindSince) > slowestKubelet })
			}
		},
	}
}

func (s *sim) syncSome(chosen func(*simPod) bool) {
	for _, pod := range s.sorted() {
		if chosen(pod) {
			s.sync(pod)
		}
	}
}

// Every pass is held to checkRules; the ends of the runs are checked here.
func TestAnyHistoryKeepsTheRulesAndConverges(t *testing.T) {
	progress := []string{"control", "round", "kill", "kubelets", "time", "settle"}
	// Most cases mix only a few kinds of event, or the rare interleavings of each would be drowned out.
	events := rapid.SampledFrom([][]string{
		{"image", "image", "workers", "label", "structure", "scale", "strategy", "hold", "crash", "fail", "evict", "vanish", "lose status", "lose revision"},
		{"image"},
		{"image", "structure", "crash", "fail", "evict", "vanish"},
		{"image", "structure", "scale", "strategy"},
		{"image", "workers", "label", "scale", "vanish", "lose status", "lose revision"},
	})
	testenv.CostlyProperty(t, 2000, func(t *rapid.T) {
		s := newSim(t, spec{replicas: rapid.Int32Range(1, 4).Draw(t, "replicas"), size: pick[int32](t, "size", 2, 1, 0, 3), ignoreWorkers: pick(t, "ignore", false, false, true)})
		s.drawStrategy(t)
		if pick(t, "started", true, true, false) {
			s.converge()
		}
		actions := s.actions(t)
		events := events.Draw(t, "events")
		for range rapid.IntRange(1, 12).Draw(t, "rounds") {
			actions[pick(t, "event", events...)]()
			for _, name := range rapid.SliceOfN(rapid.SampledFrom(progress), 0, 8).Draw(t, "progress") {
				actions[name]()
			}
		}

		s.held = false
		s.paused = false
		s.partition = 0
		s.image = cmp.Or(map[string]string{badImage: "app:2"}[s.image], s.image)
		if s.update == rbg.InPlaceOnly {
			s.update = rbg.InPlaceIfPossible
		}
		s.converge()
		for _, pod := range s.sorted() {
			wanted := s.image
			if pod.Labels[rbg.ComponentNameLabel] == "worker" {
				wanted = cmp.Or(s.workerImage, wanted)
			}
			require.Equal(t, wanted, pod.started, pod.Name)
			require.Equal(t, s.label != "", pod.Labels["a"] != "", pod.Name)
			require.Contains(t, pod.Spec.Containers[0].Env, corev1.EnvVar{Name: "E", Value: s.env})
		}
		s.oneFailureRecreatesItsInstanceAlone(t, actions)
	})
}

func (s *sim) oneFailureRecreatesItsInstanceAlone(t *rapid.T, actions map[string]func()) {
	before := s.sorted()
	if len(before) == 0 {
		return
	}
	victim := before[rapid.IntRange(0, len(before)-1).Draw(t, "victim")]
	kind := pick(t, "mishap", "crash", "fail", "evict", "vanish")
	s.suffer(victim, map[string]func(*simPod, *sim){"crash": crash, "fail": fail, "evict": evict, "vanish": vanish}[kind])
	actions["kill"]()
	s.converge()
	together := s.size > 0 && s.policy != rbg.RestartNone && !ignored(victim.Pod)
	for _, pod := range before {
		replaced := together && indexOf(pod.Pod) == indexOf(victim.Pod) || pod == victim && kind != "crash"
		require.Equal(t, replaced, s.pods[pod.Name] != pod, "was %s replaced after %s of %s?", pod.Name, kind, victim.Name)
	}
}
