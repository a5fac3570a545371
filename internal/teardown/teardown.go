package teardown

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/apply"
	"github.com/crdlink/crdlink/internal/cluster"
	"github.com/crdlink/crdlink/internal/inventory"
	"github.com/crdlink/crdlink/internal/kinds"
	"github.com/crdlink/crdlink/internal/manifest"
)

const parallelRequests = 8

// target is an object that exists.
type target struct {
	ref      manifest.Ref
	resource cluster.Resource
	live     metav1.ObjectMeta
	level    int
	unmarked bool
}

type run struct {
	Plan
	client  *cluster.Client
	catalog *kinds.Catalog
	logging sync.Mutex
}

// Run carries out a plan. It stops at the first failure, so that the operators which a second attempt needs are still there.
// It never removes a finalizer.
func Run(ctx context.Context, client *cluster.Client, catalog *kinds.Catalog, plan Plan) error {
	r := &run{Plan: plan, client: client, catalog: catalog}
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
	if err := r.drain(ctx, take(func(t target) bool { return !manifest.BuiltIn(t.ref.Group) }), crds); err != nil {
		return err
	}
	if err := r.removeAndWait(ctx, take(func(t target) bool { return needsOperator(t.live.Finalizers) && !isWorkload(t.ref) })); err != nil {
		return err
	}
	// A webhook whose workload is gone would refuse the deletions that follow.
	if _, err := r.remove(ctx, take(func(t target) bool { return apply.IsInterceptor(t.ref.GroupKind()) })); err != nil {
		return err
	}
	// An empty CRD goes before its operator, since deleting one may call the operator's conversion webhook.
	if err := r.removeCRDs(ctx, crds, left); err != nil {
		return err
	}
	for _, level := range byLevel(left) {
		if err := r.removeAndWait(ctx, level); err != nil {
			return err
		}
	}
	_, err = r.remove(ctx, namespaces)
	return err
}

func isWorkload(ref manifest.Ref) bool { return ref.Group == "apps" }

// survey reads the objects of the plan, and returns those that exist and are of a kind to delete.
func (r *run) survey(ctx context.Context) ([]target, error) {
	var wanted []target
	for level, groups := range levels(r.Groups) {
		for _, group := range groups {
			for _, ref := range group.Objects {
				if kind := ref.GroupKind(); (kind != manifest.CRDKind || r.CRDs) && (kind != manifest.NamespaceKind || r.Namespaces) {
					wanted = append(wanted, target{ref: ref, level: level, unmarked: group.Unmarked})
				}
			}
		}
	}
	return r.find(ctx, wanted)
}

// find fills in the targets that exist. Of two that turn out to be one object, the later counts.
func (r *run) find(ctx context.Context, targets []target) ([]target, error) {
	err := each(ctx, targets, func(ctx context.Context, t *target) error {
		kind, err := r.resolve(ctx, t.ref.GroupKind())
		if err == nil {
			if t.resource = kind.Resource; !kind.Namespaced {
				t.ref.Namespace = ""
			}
			err = r.read(ctx, t)
		}
		if err != nil && !kinds.Absent(err) && !apierrors.IsNotFound(err) {
			return fmt.Errorf("reading %s: %w", t.ref, err)
		}
		return nil
	})
	slices.Reverse(targets)
	seen := sets.New[manifest.Ref]()
	targets = slices.DeleteFunc(targets, func(t target) bool {
		defer seen.Insert(t.ref)
		return t.live.UID == "" || seen.Has(t.ref)
	})
	slices.Reverse(targets)
	return targets, err
}

func (r *run) resolve(ctx context.Context, kind schema.GroupKind) (kinds.Kind, error) {
	return r.catalog.Resolve(ctx, kinds.Of(kind.WithVersion("")))
}

func (r *run) read(ctx context.Context, t *target) error {
	var object metav1.PartialObjectMetadata
	err := persist(ctx, func() error { return r.client.Get(ctx, t.resource, t.ref.Namespace, t.ref.Name, &object) })
	t.live = object.ObjectMeta
	return err
}

// drain deletes custom resources, dependents first, and waits for them and for the custom resources that they owned.
func (r *run) drain(ctx context.Context, custom, crds []target) error {
	for _, level := range byLevel(custom) {
		if err := r.removeAndWait(ctx, level); err != nil {
			return err
		}
	}
	awaited := make([]target, len(r.Await))
	for i, ref := range r.Await {
		awaited[i].ref = ref
	}
	awaited, err := r.find(ctx, awaited)
	if err != nil {
		return err
	}
	awaited = slices.DeleteFunc(awaited, func(t target) bool { return t.live.Annotations[downPolicy] == "keep" })
	orphans, err := r.orphans(ctx, custom, crds)
	if err != nil {
		return err
	}
	return r.await(ctx, append(awaited, orphans...))
}

// removeAndWait waits only for what hangs on an operator. Kubernetes finishes the rest by itself,
// and some of it, such as a claim in use, only after Tilt has deleted its own resources.
func (r *run) removeAndWait(ctx context.Context, targets []target) error {
	removed, err := r.remove(ctx, targets)
	if err != nil {
		return err
	}
	return r.await(ctx, slices.DeleteFunc(removed, func(t target) bool {
		return manifest.BuiltIn(t.ref.Group) && t.ref.GroupKind() != manifest.CRDKind && !needsOperator(t.live.Finalizers)
	}))
}

// remove asks for the deletion of the targets that need not be spared, and returns those.
func (r *run) remove(ctx context.Context, targets []target) ([]target, error) {
	targets = slices.Clone(targets)
	err := each(ctx, targets, func(ctx context.Context, t *target) error {
		removed, err := r.removeOne(ctx, t)
		if !removed {
			t.live.UID = ""
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("deleting %s: %w", t.ref, err)
		}
		return nil
	})
	return slices.DeleteFunc(targets, func(t target) bool { return t.live.UID == "" }), err
}

// removeOne deletes exactly the version that it judged, so that a takeover in between is not missed.
func (r *run) removeOne(ctx context.Context, t *target) (bool, error) {
	for attempt := 0; ; attempt++ {
		if spared, err := r.spare(ctx, t); spared {
			return false, err
		}
		only := &metav1.Preconditions{UID: &t.live.UID, ResourceVersion: &t.live.ResourceVersion}
		if attempt >= 5 { // its operator writes without pause
			only.ResourceVersion = nil
		}
		err := persist(ctx, func() error { return r.client.Delete(ctx, t.resource, t.ref.Namespace, t.ref.Name, only) })
		if err == nil {
			r.logf("deleting %s", t.ref)
			return true, nil
		}
		if !apierrors.IsConflict(err) || attempt >= 10 {
			return false, err
		}
		if err := r.read(ctx, t); err != nil {
			return false, err
		}
	}
}

// spare reports whether t must stay, and hands it to the row that still wants it, which can then delete it in its turn.
func (r *run) spare(ctx context.Context, t *target) (bool, error) {
	reason, heir := r.whySpared(t.ref, &t.live, t.unmarked)
	if reason == "" {
		return false, nil
	}
	if r.Owners.Has(heir) { // the row that prunes has it under another spelling
		return true, nil
	}
	r.logf("keeping %s: %s", t.ref, reason)
	if heir == "" {
		return true, nil
	}
	patch := metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{UID: t.live.UID, Annotations: map[string]string{inventory.OwnerAnnotation: heir}}}
	return true, r.client.Merge(ctx, t.resource, t.ref.Namespace, t.ref.Name, patch)
}

func (r *run) logf(format string, args ...any) {
	r.logging.Lock()
	defer r.logging.Unlock()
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

// each tries every target, whatever becomes of the others.
func each(ctx context.Context, targets []target, do func(context.Context, *target) error) error {
	var group errgroup.Group
	group.SetLimit(parallelRequests)
	errs := make([]error, len(targets))
	for i := range targets {
		group.Go(func() error {
			errs[i] = do(ctx, &targets[i])
			return nil
		})
	}
	_ = group.Wait()
	errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil })
	return errors.Join(errs[:min(len(errs), 5)]...)
}

// persist repeats a request for a few seconds while the server is busy or away.
func persist(ctx context.Context, request func() error) error {
	for failures := 0; ; failures++ {
		err := request()
		if err == nil || apierrors.IsNotFound(err) || apierrors.IsConflict(err) || !apply.Classify(err).Curable ||
			failures == 6 || !cluster.Pause(ctx, cluster.Backoff(failures, 50*time.Millisecond, 2*time.Second)) {
			return err
		}
	}
}
