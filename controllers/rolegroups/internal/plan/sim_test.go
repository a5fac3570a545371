package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/controllers/rolegroups/internal/desired"
	"github.com/crdlink/crdlink/internal/kube/podcondition"
)

// spec is the role g-r, in brief. It is standalone unless it has a size.
type spec struct {
	replicas, size int32
	// Workers have the leader's image unless they are given one.
	image, workerImage, label, env   string
	ignoreWorkers, ordered, paused   bool
	policy                           rbg.RestartPolicy
	update                           rbg.UpdateType
	maxUnavailable, surge, partition int32
	grace, minReady                  int32
}

func (c spec) template(image string, annotations map[string]string) *rbg.PodTemplate {
	var template corev1.PodTemplateSpec
	template.Annotations, template.Spec.Containers = annotations, []corev1.Container{{Name: "main", Image: image, Env: []corev1.EnvVar{{Name: "E", Value: c.env}}}}
	if c.label != "" {
		template.Labels = map[string]string{c.label: "set"}
	}
	encoded := &rbg.PodTemplate{}
	encoded.Raw, _ = json.Marshal(template)
	return encoded
}

func (c spec) group() *rbg.RoleBasedGroup {
	amount := func(n int32) *intstr.IntOrString { return new(intstr.FromInt32(n)) }
	role := rbg.Role{Name: "r", Replicas: &c.replicas, RestartPolicy: c.policy, MinReadySeconds: c.minReady, RolloutStrategy: &rbg.RolloutStrategy{
		RollingUpdate: &rbg.RollingUpdate{
			Type: c.update, MaxUnavailable: amount(c.maxUnavailable), MaxSurge: amount(c.surge), Partition: amount(c.partition), Paused: c.paused,
			InPlaceUpdateStrategy: &rbg.InPlaceUpdateStrategy{GracePeriodSeconds: c.grace},
		},
	}}
	if c.ordered {
		role.PodManagementPolicy = rbg.OrderedReady
	}
	var ignore map[string]string
	if c.ignoreWorkers {
		ignore = map[string]string{rbg.RestartTriggerAnnotation: rbg.IgnoreRestarts}
	}
	if source := (rbg.TemplateSource{Template: c.template(c.image, nil)}); c.size == 0 {
		role.StandalonePattern = &source
	} else {
		role.LeaderWorkerPattern = &rbg.LeaderWorkerPattern{TemplateSource: source, Size: &c.size, WorkerTemplatePatch: c.template(cmp.Or(c.workerImage, c.image), ignore)}
	}
	return &rbg.RoleBasedGroup{ObjectMeta: metav1.ObjectMeta{Name: "g"}, Spec: rbg.RoleBasedGroupSpec{Roles: []rbg.Role{role}}}
}

// sim stands in for a cluster and its clock. Each pass is held to the rules in rules_test.go.
type sim struct {
	t require.TestingT
	// spec takes effect with the next pass.
	spec
	held bool

	now       time.Time
	pods      map[string]*simPod
	revisions map[string]*desired.Revision
	records   []rbg.Instance
	last      Outcome
	// events holds what was done to the pods, and when.
	events []event

	built spec
	role  *desired.Role
	// specs holds what each revision was built from, even once it is lost.
	specs map[string]spec
	// hurt holds the instances with a failure that may yet recreate them.
	hurt    map[int32]bool
	created int
}

type event struct {
	verb, pod string
	at        time.Time
}

func newSim(t require.TestingT, c spec) *sim {
	c.image = cmp.Or(c.image, firstImage)
	return &sim{
		t: t, spec: c, now: time.Unix(1e9, 0),
		pods: map[string]*simPod{}, revisions: map[string]*desired.Revision{}, specs: map[string]spec{}, hurt: map[int32]bool{},
	}
}

// running returns a role that has come up.
func running(t require.TestingT, c spec) *sim {
	s := newSim(t, c)
	s.converge()
	s.wait(time.Hour)
	s.events = nil
	return s
}

func (s *sim) input() Input {
	if s.role == nil || s.built != s.spec {
		group, err := desired.Build(s.group(), desired.Surroundings{})
		require.NoError(s.t, err)
		s.role, s.built = group.Roles[0], s.spec
	}
	s.revisions[s.role.Newest.Hash], s.specs[s.role.Newest.Hash] = s.role.Newest, s.spec
	input := Input{Role: s.role, Revisions: s.revisions, Records: s.records, Held: s.held, Now: s.now}
	for _, pod := range s.pods {
		input.Pods = append(input.Pods, pod.Pod)
	}
	return input
}

// Role plans a role that no other has a bearing on.
func Role(input Input) Outcome { return observe(input, false).decide(nil, nil) }

// passUntilKilled stores the records, and takes the steps that get through.
func (s *sim) passUntilKilled(getsThrough func() bool) (changed bool) {
	s.last = Role(s.input())
	s.checkRules()
	changed = len(s.last.Steps) > 0 || !reflect.DeepEqual(s.records, s.last.Status.Instances)
	s.records = s.last.Status.Instances
	for _, step := range s.last.Steps {
		if getsThrough() {
			s.take(step)
		}
	}
	return changed
}

func (s *sim) pass() (changed bool) { return s.passUntilKilled(func() bool { return true }) }

func (s *sim) take(step Step) {
	name := cmp.Or(step.Before, step.After).Name
	pod := s.pods[name]
	log := func(verb string) { s.events = append(s.events, event{verb, strings.TrimPrefix(name, "g-r-"), s.now}) }
	switch {
	case step.Before == nil:
		s.created++
		step.After.UID = types.UID(fmt.Sprint(s.created))
		step.After.CreationTimestamp = metav1.NewTime(s.now)
		step.After.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "main"}}
		s.pods[name] = &simPod{Pod: step.After, behindSince: s.now}
		log("create")
	case step.After == nil:
		evict(pod, s)
		log("delete")
	default:
		if pod.image() != step.After.Spec.Containers[0].Image {
			if !pod.behind() {
				pod.behindSince = s.now
			}
			delete(s.hurt, indexOf(pod.Pod))
			log("image")
		}
		if pod.is(rbg.InPlaceUpdateReady) && podcondition.Find(step.After, rbg.InPlaceUpdateReady).Status == corev1.ConditionFalse {
			log("drain")
		}
		pod.Pod = step.After
	}
}

func (s *sim) sync(pod *simPod) (changed bool) {
	if terminating(pod.Pod) {
		vanish(pod, s)
		return true
	}
	return pod.sync(s.now)
}

// untilQuiet runs the controller, and the kubelets if they are awake, while the clock stands still.
func (s *sim) untilQuiet(kubelets bool) {
	for range 1000 {
		changed := s.pass()
		for _, pod := range s.pods {
			changed = kubelets && s.sync(pod) || changed
		}
		if !changed {
			return
		}
	}
	require.Fail(s.t, "the planner never rests")
}

// wait lets time go by. Only a change or Again brings a pass, as in the controller.
func (s *sim) wait(duration time.Duration) { s.run(duration, true) }

// stall is wait with the kubelets asleep.
func (s *sim) stall(duration time.Duration) { s.run(duration, false) }

func (s *sim) run(duration time.Duration, kubelets bool) {
	end := s.now.Add(duration)
	for s.untilQuiet(kubelets); !s.last.Again.IsZero() && !s.last.Again.After(end); s.untilQuiet(kubelets) {
		require.True(s.t, s.last.Again.After(s.now), "Again is not in the future")
		s.now = s.last.Again
	}
	s.now = end
}

// converge requires the role to reach its spec, and then to rest.
func (s *sim) converge() {
	s.wait(24 * time.Hour)
	require.True(s.t, s.last.Ready, "not ready: %+v", s.last)
	require.Equal(s.t, rbg.ReasonUpToDate, s.last.Rollout)
	require.False(s.t, s.pass(), "time alone brought a change that Again did not announce")
	require.Zero(s.t, s.last.Again)
}

func (s *sim) pod(name string) *simPod {
	require.Contains(s.t, s.pods, "g-r-"+name)
	return s.pods["g-r-"+name]
}

func (s *sim) suffer(pod *simPod, mishap func(*simPod, *sim)) {
	if !ignored(pod.Pod) {
		s.hurt[indexOf(pod.Pod)] = true
	}
	mishap(pod, s)
}

// did lists the pods to which a verb was done, in order.
func (s *sim) did(verb string) string {
	var pods []string
	for _, e := range s.events {
		if e.verb == verb {
			pods = append(pods, e.pod)
		}
	}
	return strings.Join(pods, " ")
}

func (s *sim) when(verb, pod string) (times []time.Time) {
	for _, e := range s.events {
		if e.verb == verb && e.pod == pod {
			times = append(times, e.at)
		}
	}
	require.NotEmpty(s.t, times, "no %s of %s", verb, pod)
	return times
}

func (s *sim) sorted() (pods []*simPod) {
	for _, name := range slices.Sorted(maps.Keys(s.pods)) {
		pods = append(pods, s.pods[name])
	}
	return pods
}

// tags lists the tag that each pod runs.
func (s *sim) tags() string {
	var tags []string
	for _, pod := range s.sorted() {
		tags = append(tags, strings.TrimPrefix(pod.started, "app:"))
	}
	return strings.Join(tags, " ")
}
