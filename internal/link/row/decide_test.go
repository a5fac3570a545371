package row

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/apply"
	"github.com/crdlink/crdlink/internal/link/inventory"
	"github.com/crdlink/crdlink/internal/link/pods"
	"github.com/crdlink/crdlink/internal/link/readiness"
)

var documents = map[string]string{
	"crd": "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: crd}, " +
		"spec: {group: a.test, names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true}]}}",
	"widget":   "{apiVersion: a.test/v1, kind: Widget, metadata: {name: widget}}",
	"settings": "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}",
	"app":      "{apiVersion: apps/v1, kind: Deployment, metadata: {name: app}}",
	"webhook":  "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: webhook}}",
}

// situation builds up a row's memory and a snapshot, with no cluster.
type situation struct {
	*memory
	seen snapshot
}

// newSituation has every kind served, and the inventory written.
func newSituation(t *testing.T, spec Spec, names string) *situation {
	for name := range strings.FieldsSeq(names) {
		objects, err := manifest.Read("test.yaml", []byte(documents[name]))
		require.NoError(t, err)
		spec.Objects = append(spec.Objects, objects...)
	}
	r, err := New(&cluster.Client{Namespace: "dev"}, spec, Options{Name: "row"})
	require.NoError(t, err)
	s := &situation{r.memory, snapshot{now: at(0), kinds: map[kinds.Name]kindLookup{}, objects: map[int]objectLookup{}}}
	for _, name := range s.kinds {
		gvk := schema.GroupVersionKind{Group: name.Group, Version: name.Version, Kind: name.Kind}
		s.seen.kinds[name] = kindLookup{kind: kinds.Kind{Resource: cluster.Resource{GroupVersionKind: gvk, Namespaced: true}}}
	}
	s.inventory.recorded = true
	s.remember(s.seen)
	return s
}

func (s *situation) position(name string) int {
	for i := range s.objects {
		if s.objects[i].ref.Name == name {
			return i
		}
	}
	panic("no object " + name)
}

func (s *situation) widgetKind(lookup kindLookup) {
	for name := range s.seen.kinds {
		if name.Group == "a.test" {
			s.seen.kinds[name] = lookup
		}
	}
}

func version(name, number string, verdict readiness.Verdict) observation {
	return observation{Result: readiness.Result{Verdict: verdict, Message: "so it says"}, uid: types.UID(name), version: number}
}

// applied has the objects applied, and seen ready by their watches.
func (s *situation) applied(names ...string) {
	for _, name := range names {
		s.remember(s.seen)
		s.objects[s.position(name)].afterApply(version(name, "5", readiness.Ready), false, s.seen.now)
		s.changed.Insert(s.position(name))
		s.watchShows(name, cluster.Lookup[observation]{Item: version(name, "5", readiness.Ready), Found: true, Version: "5"})
	}
}

func (s *situation) watchShows(name string, lookup cluster.Lookup[observation]) {
	s.remember(s.seen)
	i := s.position(name)
	s.seen.objects[i] = objectLookup{key: s.objects[i].watchKey(), Lookup: lookup}
}

func (s *situation) refused(name string, times int, failure apply.Failure) {
	for range times {
		s.objects[s.position(name)].attempts.Record(&failure, "", s.seen.now)
		s.changed.Insert(s.position(name))
	}
}

func (s *situation) after(duration time.Duration) {
	s.remember(s.seen)
	s.seen.now = s.seen.now.Add(duration)
}

// decide takes the watches to be up to date.
func (s *situation) decide() decision {
	s.remember(s.seen)
	s.seen.watched = s.toWatch
	return decide(s.memory, s.seen)
}

// writes gives "a b | c" for two waves, followed by the other things that the decision asks for.
func (s *situation) writes(d decision) string {
	var steps []string
	for _, wave := range d.apply {
		var names []string
		for _, i := range wave {
			names = append(names, s.objects[i].ref.Name)
		}
		steps = append(steps, strings.Join(names, " "))
	}
	for _, step := range []struct {
		name  string
		asked bool
	}{{"INVENTORY", d.recordInventory}, {"PRUNE", d.prune}, {"CATCH UP", d.catchUp}, {"SEARCH", d.searchElsewhere}} {
		if step.asked {
			steps = append(steps, step.name)
		}
	}
	return strings.Join(steps, " | ")
}

func TestWhatARowDecides(t *testing.T) {
	const ready, waiting, failed = readiness.Ready, readiness.Waiting, readiness.Failed
	late := kindLookup{err: &kinds.MissingError{}}
	unserved := kindLookup{err: &kinds.UnservedError{Served: []string{"v2"}}}
	terminating := apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("because it is being terminated"))
	terminating.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: corev1.NamespaceTerminatingCause}}
	stale := leftovers{stale: []manifest.Ref{{Name: "old"}}}
	selector := Spec{Selectors: []labels.Set{{"of": "us"}}}
	for name, c := range map[string]struct {
		spec    Spec
		objects string
		given   func(*situation)
		verdict readiness.Verdict
		says    string
		writes  string
		// wakes is after how long the row looks again by itself.
		wakes time.Duration
	}{
		"CRDs go before the inventory": {objects: "app crd", given: func(s *situation) { s.inventory.recorded = false }, verdict: waiting, writes: "crd | INVENTORY"},
		"the rest goes in waves":       {objects: "widget webhook app settings", verdict: waiting, writes: "settings | app | widget"},
		"webhooks go after workloads":  {objects: "webhook app", given: func(s *situation) { s.applied("app") }, verdict: waiting, writes: "webhook"},
		"an object waits for the row's own CRD": {
			objects: "widget crd", verdict: waiting, says: "waiting for its CRD, crd", writes: "crd",
		},
		"a late kind holds back only its objects": {
			objects: "widget app", given: func(s *situation) { s.widgetKind(late) }, verdict: waiting, says: "is not served yet", writes: "app",
		},
		"a listed kind holds back all": {
			spec: Spec{Kinds: []string{"Widget.a.test"}}, objects: "app", given: func(s *situation) { s.widgetKind(late) }, verdict: waiting,
		},
		"a version that cannot come holds back all": {
			objects: "widget app", given: func(s *situation) { s.widgetKind(unserved) }, verdict: failed, says: "test.yaml:1: version",
		},
		"unless another row brings it": {
			objects: "widget app", verdict: waiting, says: `"operator" defines it`, writes: "app",
			given: func(s *situation) {
				s.widgetKind(kindLookup{err: unserved.err, provider: &Provider{Row: "operator", Definition: kinds.Definition{Group: "a.test", Kind: "Widget", Versions: []string{"v1"}}}})
			},
		},
		"an unreachable cluster is asked again": {
			objects: "widget", given: func(s *situation) { s.widgetKind(kindLookup{err: errors.New("refused")}) }, verdict: waiting, says: "cannot reach", wakes: time.Second,
		},
		"a first refusal is not believed": {
			objects: "app", given: func(s *situation) { s.refused("app", 1, apply.Failure{Message: "denied"}) }, verdict: waiting, wakes: 250 * time.Millisecond,
		},
		"a second is, and is tried again": {
			objects: "app", verdict: failed, says: "denied", writes: "app",
			given: func(s *situation) {
				s.refused("app", 2, apply.Failure{Message: "denied"})
				s.after(time.Minute)
			},
		},
		"a terminating namespace holds nothing back": {
			objects: "app", given: func(s *situation) { s.inventory.afterRecording(leftovers{}, terminating, at(-1)) }, verdict: waiting, writes: "app | INVENTORY",
		},
		"an inventory of another format does": {
			objects: "app", given: func(s *situation) { s.inventory.afterRecording(leftovers{}, &inventory.FormatError{}, at(0)) }, verdict: failed, wakes: 50 * time.Millisecond,
		},
		"nothing is pruned before all is applied": {objects: "app", given: func(s *situation) { s.inventory.leftovers = stale }, verdict: waiting, writes: "app"},
		"and then it is": {
			objects: "app", verdict: waiting, says: "deleting what left", writes: "PRUNE",
			given: func(s *situation) {
				s.inventory.leftovers = stale
				s.applied("app")
			},
		},
		"green waits for the newest pods": {objects: "app", given: func(s *situation) { s.applied("app") }, verdict: waiting, writes: "CATCH UP"},
		"and then comes": {
			objects: "app", verdict: ready,
			given: func(s *situation) {
				s.applied("app")
				s.pods.caughtUp = true
			},
		},
		"a watch that is behind the apply is not believed": {
			objects: "app", verdict: waiting, says: "applied",
			given: func(s *situation) {
				s.applied("app")
				s.watchShows("app", cluster.Lookup[observation]{Item: version("app", "4", ready), Found: true, Version: "4"})
			},
		},
		"a deletion may be that of the CRD": {
			objects: "app", verdict: waiting, wakes: deletionGrace,
			given: func(s *situation) {
				s.applied("app")
				s.watchShows("app", cluster.Lookup[observation]{Version: "6"})
			},
		},
		"or else is not fought": {
			objects: "app", verdict: failed, says: "something deleted it",
			given: func(s *situation) {
				s.applied("app")
				s.watchShows("app", cluster.Lookup[observation]{Version: "6"})
				s.after(deletionGrace)
			},
		},
		"an object comes back with its CRD": {
			objects: "widget", verdict: waiting, writes: "widget",
			given: func(s *situation) {
				s.applied("widget")
				s.widgetKind(kindLookup{kind: kinds.Kind{Resource: s.objects[0].kind.Resource, CRD: "another"}})
			},
		},
		"a linked pod counts": {
			objects: "app", verdict: readiness.Failing, says: "Pod dev/member", wakes: adviseAfter,
			given: func(s *situation) {
				s.applied("app")
				s.seen.pods = []pods.Pod{{Namespace: "dev", Name: "member", Result: readiness.Result{Verdict: readiness.Failing}}}
			},
		},
		"selectors that match nothing are tried elsewhere": {
			spec: selector, objects: "app", given: func(s *situation) { s.applied("app") }, verdict: waiting, says: "none matches of=us in namespace dev", writes: "SEARCH",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSituation(t, c.spec, c.objects)
			if c.given != nil {
				c.given(s)
			}
			d := s.decide()
			assert.Equal(t, c.verdict, d.state.Verdict())
			assert.Contains(t, fmt.Sprint(d.state.Items()), c.says)
			assert.Equal(t, c.writes, s.writes(d))
			if c.wakes == 0 {
				assert.Zero(t, d.wakeAt)
			} else {
				assert.Equal(t, c.wakes, d.wakeAt.Sub(s.seen.now))
			}
			assert.Equal(t, d, decide(s.memory, s.seen), "deciding changes nothing")
		})
	}
}

func TestAnEventIsJudgedWithoutTheOtherObjects(t *testing.T) {
	var spec Spec
	for i := range 10 * groupSize {
		objects, err := manifest.Read("test.yaml", []byte(strings.Replace(documents["settings"], "settings", fmt.Sprint("c", i), 1)))
		require.NoError(t, err)
		spec.Objects = append(spec.Objects, objects...)
	}
	s := newSituation(t, spec, "")
	before := s.decide().state
	s.applied("c40")
	after := s.decide().state
	for i := range 10 {
		assert.Equal(t, i != 40/groupSize, before.parts[i] == after.parts[i], "group %d is shared", i)
	}
	assert.Equal(t, readiness.Ready, after.Items()[40].Verdict)
}

func TestWhenAnObjectHasToBeRead(t *testing.T) {
	at := func(version string) observation { return observation{version: version} }
	watch := func(object, upTo string) cluster.Change {
		return cluster.Change{Lookup: cluster.Lookup[string]{Item: object, Found: object != "", Version: upTo}}
	}
	event, missed := watch("8", "9"), watch("8", "9")
	event.Item, missed.Item, missed.Restarted = &cluster.Item{}, &cluster.Item{}, true
	for name, c := range map[string]struct {
		known           observation
		change          cluster.Change
		found, toBeRead bool
	}{
		"never seen":                       {at(""), watch("5", "9"), false, true},
		"seen as it is":                    {at("5"), watch("5", "9"), true, false},
		"changed while nobody watched":     {at("5"), watch("8", "9"), true, true},
		"applied, and the watch is behind": {at("9"), watch("5", "8"), true, false},
		"created, and the watch is behind": {at("9"), watch("", "8"), true, false},
		"deleted while nobody watched":     {at("5"), watch("", "9"), false, false},
		"seen as it was deleted":           {observation{version: "5", gone: true}, watch("", "9"), true, false},
		"with a later event on its way":    {at("5"), event, true, false},
		"with an event before a gap":       {at("5"), missed, true, true},
	} {
		lookup, outdated := weigh(c.known, c.change)
		assert.Equal(t, c.found, lookup.Found, name)
		assert.Equal(t, c.toBeRead, outdated, name)
	}
}

func TestARefusedObjectIsDueAsSoonAsItsCRDChanges(t *testing.T) {
	o := object{declaration: &declaration{}}
	for range 10 {
		o.attempts.Record(&apply.Failure{Message: "does not fit its schema"}, "", at(0))
	}
	require.True(t, o.attempts.RetryAt.After(at(10)))
	o.afterCRDChange()
	assert.Zero(t, o.attempts.RetryAt)
}
