package teardown

import (
	"context"
	"fmt"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/apply"
	"github.com/crdlink/crdlink/internal/cluster"
	"github.com/crdlink/crdlink/internal/kinds"
	"github.com/crdlink/crdlink/internal/manifest"
)

// target is an object that exists.
type target struct {
	ref      manifest.Ref
	resource cluster.Resource
	live     metav1.ObjectMeta
	group    string
	level    int
	unmarked bool
}

type run struct {
	Plan
	client  *cluster.Client
	catalog *kinds.Catalog
	// attached holds the objects that the leaving rows only judge.
	attached []manifest.Ref

	mu sync.Mutex
	// sheltering maps each namespace that holds a spared object to one of those.
	sheltering map[string]manifest.Ref
	// staying names the groups whose operators are still needed.
	staying sets.Set[string]
}

func newRun(client *cluster.Client, catalog *kinds.Catalog, plan Plan) *run {
	return &run{Plan: plan, client: client, catalog: catalog, sheltering: map[string]manifest.Ref{}, staying: sets.New[string]()}
}

// Run carries out a plan. It stops at the first failure, so that the operators which a second attempt needs are still there.
// It never removes a finalizer.
func Run(ctx context.Context, client *cluster.Client, catalog *kinds.Catalog, plan Plan) error {
	return newRun(client, catalog, plan).run(ctx)
}

func (r *run) run(ctx context.Context) error {
	left, err := r.survey(ctx)
	if err != nil {
		return err
	}
	take := func(match func(target) bool) (taken []target) {
		left = slices.DeleteFunc(left, func(t target) bool {
			if match(t) {
				taken = append(taken, t)
			}
			return match(t)
		})
		return taken
	}
	crds := take(func(t target) bool { return t.ref.GroupKind() == manifest.CRDKind })
	namespaces := take(func(t target) bool { return t.ref.GroupKind() == manifest.NamespaceKind })

	// What needs an operator goes first, while the operator runs.
	custom := take(func(t target) bool { return !manifest.BuiltIn(t.ref.Group) })
	if err := r.drain(ctx, custom, crds); err != nil {
		return err
	}
	if err := r.removeAndWait(ctx, take(func(t target) bool { return needsOperator(t.live.Finalizers) && !isWorkload(t.ref) })); err != nil {
		return err
	}
	unused, err := r.unusedCRDs(ctx, crds, left)
	if err != nil {
		return err
	}
	for _, t := range take(func(t target) bool { return r.staying.Has(t.group) }) {
		r.sheltering[t.ref.Namespace] = t.ref
	}
	if r.Drained != nil {
		r.Drained()
	}
	// A webhook whose workload is gone would refuse the deletions that follow.
	if _, err := r.remove(ctx, take(func(t target) bool { return apply.IsInterceptor(t.ref.GroupKind()) })); err != nil {
		return err
	}
	// An empty CRD goes before its operator, since deleting one may call the operator's conversion webhook.
	if err := r.removeAndWait(ctx, unused); err != nil {
		return err
	}
	for _, level := range byLevel(left) {
		if err := r.removeAndWait(ctx, level); err != nil {
			return err
		}
	}
	return r.removeNamespaces(ctx, namespaces)
}

// removeNamespaces spares those that hold something which was spared, or which a row attaches and which is still there.
func (r *run) removeNamespaces(ctx context.Context, namespaces []target) error {
	if len(namespaces) == 0 {
		return nil
	}
	attached, err := r.findRefs(ctx, r.attached)
	if err != nil {
		return err
	}
	for _, t := range attached {
		if t.live.DeletionTimestamp == nil && !r.abandoned(ctx, t.live.OwnerReferences, t.ref.Namespace, map[types.UID]bool{}) {
			r.sheltering[t.ref.Namespace] = t.ref
		}
	}
	for _, ref := range r.sheltering {
		r.Claims.add(claim{}, []manifest.Ref{ref})
	}
	_, err = r.remove(ctx, namespaces)
	return err
}

func isWorkload(ref manifest.Ref) bool { return ref.Group == "apps" }

func (r *run) logf(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Log(fmt.Sprintf(format, args...))
}

func byLevel(targets []target) [][]target {
	var grouped [][]target
	for _, t := range targets {
		for len(grouped) <= t.level {
			grouped = append(grouped, nil)
		}
		grouped[t.level] = append(grouped[t.level], t)
	}
	return grouped
}
