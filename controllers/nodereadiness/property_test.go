package nodereadiness_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"pgregory.net/rapid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/crdlink/crdlink/apis/readiness/v1alpha1"
	"github.com/crdlink/crdlink/controllers/nodereadiness/internal/gatetest"
	"github.com/crdlink/crdlink/internal/testenv"
)

var nodeNames = []string{"n0", "n1", "n2"}

func TestTaintsSurviveAnyOrderOfChangesAndRestarts(t *testing.T) {
	testenv.CostlyProperty(t, 3, func(draw *rapid.T) {
		r := started(testenv.Case(t, draw))
		nodes, rules := r.follow(&corev1.NodeList{}), r.follow(&v1alpha1.NodeReadinessRuleList{})
		for _, name := range nodeNames {
			r.addNode(name, gatetest.UnrelatedTaints)
		}
		var names []string
		create := func() {
			names = append(names, fmt.Sprint("r", len(names)))
			r.create(gatetest.DrawRule(draw, names[len(names)-1]))
		}
		rule := func() string { return rapid.SampledFrom(names).Draw(draw, "rule") }
		edit := func() { r.edit(rapid.SampledFrom(nodeNames).Draw(draw, "node"), gatetest.DrawEdit(draw)) }
		steps := []func(){
			edit, edit, edit, edit, edit, edit, create, create, r.controller.Stop, r.controller.Start,
			func() { r.setDryRun(rule(), rapid.Bool().Draw(draw, "dry run")) },
			func() { rapid.SampledFrom([]func(string){r.delete, r.force}).Draw(draw, "deletion")(rule()) },
		}
		for range 3 {
			create()
			for _, step := range rapid.Permutation(steps).Draw(draw, "order") {
				step()
			}
			r.controller.Start()
			r.settle()
		}
		for _, name := range names {
			r.delete(name)
		}
		r.settle()
		require.NoError(r.T, r.client.DeleteAllOf(ctx, &corev1.Node{}))
		r.replay(append(nodes(len(nodeNames)), rules(len(names))...))
	})
}

// settle waits until every rule is Ready or gone, and no taint is missing or stranded.
func (r *rig) settle() {
	testenv.Until(r.T, "the rules are Ready, and no taint is missing or stranded", func() bool {
		rules := r.rules()
		return !slices.ContainsFunc(rules, func(rule v1alpha1.NodeReadinessRule) bool { return !ready(&rule, "True", "") }) &&
			!slices.ContainsFunc(nodeNames, func(name string) bool { return gatetest.RestFaults(rules, r.node(name), &corev1.Node{}) != nil })
	})
}

// follow watches a kind. Its result returns every change up to a number of deletions.
func (r *rig) follow(kind client.ObjectList) func(deletions int) []watch.Event {
	require.NoError(r.T, r.client.List(ctx, kind))
	from := &metav1.ListOptions{ResourceVersion: kind.GetResourceVersion(), TimeoutSeconds: new(int64(5 * testenv.Timeout.Seconds()))}
	changes, err := r.client.Watch(ctx, kind, &client.ListOptions{Raw: from})
	require.NoError(r.T, err)
	r.T.Cleanup(changes.Stop)
	queue := make(chan watch.Event, 10000) // the API server drops a watcher that does not read
	go func() {
		defer close(queue)
		for event := range changes.ResultChan() {
			queue <- event
		}
	}()
	return func(deletions int) (events []watch.Event) {
		for deletions > 0 {
			event := <-queue
			require.Implements(r.T, (*client.Object)(nil), event.Object, "the watch broke off")
			events = append(events, event)
			if event.Type == watch.Deleted {
				deletions--
			}
		}
		return events
	}
}

// replay judges every write to a node by the rules that were Ready at that moment. One etcd stores both, so their versions are in one order.
func (r *rig) replay(events []watch.Event) {
	version := func(event watch.Event) int {
		n, err := strconv.Atoi(event.Object.(client.Object).GetResourceVersion())
		require.NoError(r.T, err)
		return n
	}
	slices.SortFunc(events, func(a, b watch.Event) int { return cmp.Compare(version(a), version(b)) })
	inForce := map[string]v1alpha1.NodeReadinessRule{}
	nodes := map[string]*corev1.Node{}
	for _, event := range events {
		switch object := event.Object.(type) {
		case *v1alpha1.NodeReadinessRule:
			delete(inForce, object.Name)
			if event.Type != watch.Deleted && ready(object, "True", "") {
				inForce[object.Name] = *object
			}
		case *corev1.Node:
			before := cmp.Or(nodes[object.Name], object)
			assert.Empty(r.T, gatetest.ChangeFaults(slices.Collect(maps.Values(inForce)), before, object), "%s at version %s", object.Name, object.ResourceVersion)
			nodes[object.Name] = object
		}
	}
}
