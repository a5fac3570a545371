package plan

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
	"github.com/crdlink/crdlink/controllers/runners/internal/runnerpod"
	"github.com/crdlink/crdlink/internal/runners/github"
)

func TestRemoval(t *testing.T) {
	all := Steps{DeletePod: true, ReleasePod: true, Forget: true}
	for answer, want := range map[Answer]struct{ live, dead Steps }{
		Removed:     {all, all},
		Unlisted:    {Steps{DeletePod: true}, all},
		Busy:        {Steps{}, Steps{DeletePod: true, ReleasePod: true}},
		Denied:      {Steps{}, all},
		Unavailable: {Steps{}, Steps{DeletePod: true}},
	} {
		for _, stage := range []runnerpod.Stage{runnerpod.Starting, runnerpod.Running} {
			assert.Equal(t, want.live, Removal(runnerpod.Progress{Stage: stage}, answer), "answer %d, stage %d", answer, stage)
			assert.Zero(t, Removal(runnerpod.Progress{Stage: stage}, Awaited))
		}
		for _, stage := range []runnerpod.Stage{runnerpod.Absent, runnerpod.Succeeded, runnerpod.Failed} {
			assert.Equal(t, want.dead, Removal(runnerpod.Progress{Stage: stage}, answer), "answer %d, stage %d", answer, stage)
		}
	}
}

// runners makes one of each state, oldest first, named by its place. A ! marks one that is being deleted.
func runners(states string) (made []v1alpha1.Runner) {
	for i, word := range strings.Fields(states) {
		state, deleted := strings.CutSuffix(word, "!")
		runner := v1alpha1.Runner{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(i), CreationTimestamp: metav1.Unix(int64(i), 0)}}
		runner.Status = v1alpha1.RunnerStatus{State: v1alpha1.RunnerState(state), Phase: "Running"}
		Verdict{Ready: state == "Idle" || state == "Busy", Reason: state, Message: state}.Record(&runner.Status.Observation, 0)
		if deleted {
			runner.DeletionTimestamp = new(metav1.Now())
		}
		made = append([]v1alpha1.Runner{runner}, made...)
	}
	return made
}

func TestScale(t *testing.T) {
	for _, c := range []struct {
		name, states  string
		desired       int32
		replaceFailed bool
		create        int
		victims       string
	}{
		{name: "grows", states: "Idle", desired: 3, create: 2},
		{name: "takes victims in order", states: "Busy Idle Offline Registering Pending Failed Finished", victims: "654321"},
		{name: "takes the oldest first", states: "Idle Idle Idle", desired: 1, victims: "01"},
		{name: "leaves busy runners", states: "Busy Busy Idle", desired: 1, victims: "2"},
		{name: "replaces a finished runner", states: "Finished Idle", desired: 2, create: 1, victims: "0"},
		{name: "a finished runner is the surplus", states: "Idle Finished", desired: 1, victims: "1"},
		{name: "a draining runner is no capacity", states: "Draining! Idle!", desired: 2, create: 2},
		{name: "a draining runner is no victim", states: "Draining! Idle Idle", desired: 1, victims: "1"},
		{name: "a failed runner waits out the back-off", states: "Failed", desired: 1},
		{name: "a failed runner goes before another comes", states: "Failed Failed!", desired: 2, replaceFailed: true, victims: "0"},
		{name: "a failed runner that is going costs no good one", states: "Failed! Idle", desired: 1},
	} {
		scaling, victims := Scale(&v1alpha1.PoolSpec{Replicas: &c.desired}, runners(c.states), c.replaceFailed), ""
		for _, runner := range scaling.Delete {
			victims += runner.Name
		}
		assert.Equal(t, []any{c.create, c.victims}, []any{scaling.Create, victims}, c.name)
	}
}

func TestMendedTemplateReplacesOnlyRunnersThatHaveNotStarted(t *testing.T) {
	set := &v1alpha1.RunnerReplicaSet{Spec: v1alpha1.PoolSpec{Replicas: new(int32(2))}}
	all := runners("Idle Pending")
	for i := range all {
		all[i].Annotations, all[i].Spec.Image = NewRunner(set).Annotations, "set-by-a-webhook"
	}
	assert.Zero(t, Scale(&set.Spec, all, true), "a runner that admission has changed would be replaced for ever")

	set.Spec.Template.Spec.Image = "mended"
	assert.Equal(t, Scaling{Create: 1, Delete: []*v1alpha1.Runner{&all[0]}}, Scale(&set.Spec, all, true))
}

func TestTally(t *testing.T) {
	for states, want := range map[string]Verdict{
		"Idle Busy":               {true, "Available", "2 of 2 runners are ready"},
		"Busy Busy Busy":          {true, "Available", "2 of 2 runners are ready, and 1 more will go once idle"},
		"Idle Idle!":              {false, "Starting", "1 of 2 runners are ready"},
		"Registering Offline":     {false, "Offline", "0 of 2 runners are ready; runner 1: Offline"},
		"Registering Registering": {false, "Registering", "0 of 2 runners are ready; runner 0: Registering"},
	} {
		_, verdict := Tally(2, runners(states))
		assert.Equal(t, want, verdict, states)
	}
	stale := runners("Idle Draining!")
	stale[1].Generation++
	status, verdict := Tally(1, stale)
	assert.Equal(t, v1alpha1.PoolStatus{Replicas: 1, DrainingReplicas: 1}, status)
	assert.False(t, verdict.Ready, "a status of an earlier generation counted")
}

func TestRoll(t *testing.T) {
	deploymentOf := func(image string) Pool {
		d := &v1alpha1.RunnerDeployment{Spec: v1alpha1.PoolSpec{Replicas: new(int32(2))}}
		d.Spec.Template.Spec.Image = image
		return PoolOf(d, nil)
	}
	set := func(image string, replicas int32, states string) v1alpha1.RunnerReplicaSet {
		s := NewSet(deploymentOf(image))
		s.Name = image
		s.Spec.Replicas = &replicas
		s.Spec.Template.Labels[v1alpha1.TemplateHashLabel] = "of-another-controller"
		var verdict Verdict
		s.Status, verdict = Tally(replicas, runners(states))
		verdict.Record(&s.Status.Observation, 0)
		return *s
	}
	unobserved := func(s v1alpha1.RunnerReplicaSet) v1alpha1.RunnerReplicaSet {
		s.Generation++
		return s
	}
	type sets = []v1alpha1.RunnerReplicaSet
	full := set("new", 2, "Idle Busy")
	for _, c := range []struct {
		name           string
		sets           sets
		reason         string
		drain, deleted int
	}{
		{name: "no set has the template", sets: sets{set("old", 2, "Idle Idle")}, reason: "Starting"},
		{name: "the new set is not full", sets: sets{set("old", 2, "Idle Idle"), set("new", 2, "Idle Offline")}, reason: "Offline"},
		{name: "the new set is ready at another size", sets: sets{set("old", 2, "Idle Idle"), set("new", 0, "")}, reason: "Starting"},
		{name: "the new set's status is stale", sets: sets{set("old", 2, "Idle Idle"), unobserved(full)}, reason: "Starting"},
		{name: "the new set is ready", sets: sets{set("old", 2, "Idle Idle"), set("older", 1, ""), full}, reason: "RollingOut", drain: 2},
		{name: "an old runner drains", sets: sets{set("old", 0, "Draining!"), full}, reason: "RollingOut"},
		{name: "an old set's status is stale", sets: sets{unobserved(set("old", 0, "")), full}, reason: "RollingOut"},
		{name: "an old set is empty", sets: sets{set("old", 0, ""), full}, reason: "RollingOut", deleted: 1},
		{name: "the rollout has ended", sets: sets{full}, reason: "Available"},
	} {
		r := Roll(deploymentOf("new"), c.sets, StatefulSets{})
		assert.Equal(t, []any{c.reason, c.reason == "Available", c.drain, c.deleted}, []any{r.Verdict.Reason, r.Verdict.Ready, len(r.Drain), len(r.Delete)}, c.name)
	}
}

func TestSetThatAdmissionHasChangedIsNotCreatedAgain(t *testing.T) {
	deployment := PoolOf(&v1alpha1.RunnerDeployment{}, nil)
	sets := []v1alpha1.RunnerReplicaSet{*NewSet(deployment)}
	sets[0].Spec.Template.Spec.Image = "set-by-a-webhook"
	assert.Same(t, &sets[0], Roll(deployment, sets, StatefulSets{}).Current)
}

func TestJudge(t *testing.T) {
	ready := runnerpod.Progress{Ready: true}
	online := github.Runner{ID: 1, Online: true}
	for want, seen := range map[string]ObservedRunner{
		"Idle Online true":                  {Pod: ready, Listed: online},
		"Busy Online true":                  {Pod: ready, Listed: github.Runner{ID: 1, Online: true, Busy: true}},
		"Busy Offline false":                {Pod: ready, Listed: github.Runner{ID: 1, Busy: true}, OfflineFor: time.Hour},
		"Failed StayedOffline false":        {Pod: ready, Listed: github.Runner{ID: 1}, OfflineFor: offlineTimeout},
		"Finished NodeUnreachable false":    {Pod: runnerpod.Progress{NodeLost: true}, Listed: github.Runner{ID: 1, Busy: true}},
		"Busy Starting false":               {Pod: runnerpod.Progress{NodeLost: true}, Listed: github.Runner{ID: 1, Online: true, Busy: true}},
		"Idle Starting false":               {Listed: online},
		"Registering Registering false":     {Pod: ready},
		"Registering ErrImagePull false":    {Pod: runnerpod.Progress{Reason: "ErrImagePull"}},
		"Offline Offline false":             {Pod: ready, WasListed: true},
		"Finished Finished false":           {Pod: ready, WasListed: true, TimedOut: true},
		"Failed RegistrationTimedOut false": {Pod: ready, TimedOut: true},
	} {
		state, verdict := Judge(seen)
		assert.Equal(t, want, fmt.Sprintf("%s %s %t", state, verdict.Reason, verdict.Ready))
	}
}

func TestBackoffDoublesToItsLimitAndResets(t *testing.T) {
	var backoff Backoff
	now := time.Now()
	for _, seconds := range []int{0, 10, 20, 40, 80, 160, 300, 300} {
		wait := backoff.Remaining(now)
		assert.Equal(t, time.Duration(seconds)*time.Second, wait)
		now = now.Add(wait)
		backoff = backoff.After(now)
	}
	now = now.Add(time.Hour)
	assert.Equal(t, 10*time.Second, backoff.After(now).Remaining(now))
}

func TestSpecStoredUnderAnotherCRDIsRefusedByItsField(t *testing.T) {
	for want, spoil := range map[string]func(*v1alpha1.RunnerSpec){
		"spec: Required value: set exactly one": func(s *v1alpha1.RunnerSpec) { s.Organization = "acme" },
		"spec.labels[0]":                        func(s *v1alpha1.RunnerSpec) { s.Labels = []string{" "} },
		"spec.volumeSizeLimit":                  func(s *v1alpha1.RunnerSpec) { s.VolumeSizeLimit = &resource.Quantity{} },
		"spec.containerMode":                    func(s *v1alpha1.RunnerSpec) { s.ContainerMode = "dind" },
		"spec.workVolumeClaimTemplate":          func(s *v1alpha1.RunnerSpec) { s.ContainerMode = "kubernetes" },
		"spec.fromRunnerSet":                    func(s *v1alpha1.RunnerSpec) { s.FromRunnerSet = &v1alpha1.FromRunnerSet{} },
	} {
		runner := &v1alpha1.Runner{Spec: v1alpha1.RunnerSpec{Scope: v1alpha1.Scope{Repository: "acme/app"}}}
		assert.NoError(t, ValidateRunner(runner))
		spoil(&runner.Spec)
		assert.ErrorContains(t, ValidateRunner(runner), want)
	}
}
