package pods

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kube/cluster"
)

const parallelReads = 8

// Scope says which pods belong to a row.
type Scope struct {
	// Roots are the row's own objects.
	Roots sets.Set[types.UID]
	// Namespaces are searched for descendants of the roots, and for matches of the selectors.
	Namespaces sets.Set[string]
	// Everywhere widens the search for descendants, for a root that is cluster-scoped.
	Everywhere bool
	Selectors  Selectors
}

// Linker keeps the pods of one row. Its methods are for one goroutine.
type Linker struct {
	index   *Index
	changed func()

	scope Scope
	// confined is set once the user has been refused the pods of the whole cluster.
	confined bool
	watches  map[string]*podWatch
	// stale is set when events alone cannot bring pods up to date.
	stale bool
	pods  map[types.NamespacedName]Pod
	// sorted is nil after a change. It is replaced, never written to.
	sorted []Pod
}

// NewLinker returns a linker that calls changed whenever its answer may have changed.
func (x *Index) NewLinker(changed func()) *Linker {
	return &Linker{index: x, changed: changed, pods: map[types.NamespacedName]Pod{}}
}

// Search sets the scope. An empty one lets go of all watches.
func (l *Linker) Search(scope Scope) {
	l.index.mu.Lock()
	defer l.index.mu.Unlock()
	l.search(scope)
}

func (l *Linker) search(scope Scope) {
	namespaces := scope.Namespaces
	if scope.Everywhere && !l.confined {
		namespaces = sets.New("")
	}
	before := l.watches
	l.scope = scope
	l.stale = true
	l.watches = map[string]*podWatch{}
	for namespace := range namespaces {
		l.watches[namespace] = l.index.join(l, namespace)
	}
	for namespace, watch := range before {
		if !namespaces.Has(namespace) {
			l.index.leave(l, watch)
		}
	}
}

// Pods returns the pods in scope, by namespace and name. With an error they are the last that were known.
// It returns the very same slice for as long as nothing changes.
func (l *Linker) Pods(ctx context.Context) ([]Pod, error) {
	unread, err := l.refresh()
	if err == nil {
		err = l.read(ctx, unread)
	}
	l.index.mu.Lock()
	defer l.index.mu.Unlock()
	if l.sorted == nil {
		l.sorted = slices.AppendSeq([]Pod{}, maps.Values(l.pods))
		slices.SortFunc(l.sorted, func(a, b Pod) int { return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name)) })
	}
	return l.sorted, err
}

// refresh goes through the index if events will not do, and returns the linked pods of which it holds too little.
func (l *Linker) refresh() (unread []entry, _ error) {
	l.index.mu.Lock()
	defer l.index.mu.Unlock()
	if all := l.watches[""]; all != nil && apierrors.IsForbidden(all.entries.Get("", "").Err) {
		l.confined = true
		l.search(l.scope)
	}
	if !l.stale {
		return nil, nil
	}
	var entries []entry
	var unsure error
	for _, watch := range l.watches {
		some, err := watch.entries.Items()
		if err != nil {
			return nil, err
		}
		entries = append(entries, some...)
		unsure = cmp.Or(unsure, watch.unsure, watch.stalled)
	}
	gone := sets.KeySet(l.pods)
	for _, placed := range entries {
		if !l.links(placed, l.labelsOf(placed)) {
			continue
		}
		gone.Delete(placed.name)
		switch {
		case l.pods[placed.name].Version == placed.version:
			l.reselect(placed.name)
		// Only a read tells a watch that lags from a cluster that was restored.
		case placed.pod != nil && !l.hasVersion(placed.name, placed.version):
			l.keep(*placed.pod)
		default:
			unread = append(unread, placed)
		}
	}
	for name := range gone {
		l.drop(name)
	}
	l.stale = unsure != nil
	return unread, unsure
}

// read fetches pods that were there before the row linked them.
func (l *Linker) read(ctx context.Context, unread []entry) error {
	var group errgroup.Group
	group.SetLimit(parallelReads)
	for _, placed := range unread {
		group.Go(func() error {
			var item cluster.Item
			err := l.index.client.Get(ctx, cluster.Pods, placed.name.Namespace, placed.name.Name, &item)
			if apierrors.IsNotFound(err) {
				return nil
			}
			if err == nil {
				l.keepIfUnchanged(placed, summarise(item, placed.family))
			}
			return err
		})
	}
	err := group.Wait()
	if err != nil {
		l.index.mu.Lock()
		defer l.index.mu.Unlock()
		l.stale = true
		time.AfterFunc(time.Second, l.changed)
	}
	return err
}

// keepIfUnchanged leaves the last word to any event that came during the read.
func (l *Linker) keepIfUnchanged(placed entry, pod Pod) {
	l.index.mu.Lock()
	defer l.index.mu.Unlock()
	watch := cmp.Or(l.watches[placed.name.Namespace], l.watches[""])
	if watch.entries.Get(placed.name.Namespace, placed.name.Name).Item.version == placed.version && pod.UID == placed.family[0] {
		delete(l.pods, placed.name)
		l.keep(pod)
	}
}

func (l *Linker) labelsOf(placed entry) labels.Set {
	if len(l.scope.Selectors.shapes) == 0 {
		return nil
	}
	set, _ := labels.ConvertSelectorToLabelsMap(placed.labels) // the server has checked them
	return set
}

func (l *Linker) links(placed entry, podLabels labels.Set) bool {
	return l.scope.Roots.HasAny(placed.family...) || l.selects(placed.name.Namespace, podLabels)
}

func (l *Linker) selects(namespace string, podLabels labels.Set) bool {
	return l.scope.Namespaces.Has(namespace) && len(l.scope.Selectors.Matching(namespace, podLabels)) > 0
}

// hasVersion reports whether the linker holds a pod at that resource version, or a later one.
func (l *Linker) hasVersion(name types.NamespacedName, version string) bool {
	held, found := l.pods[name]
	return found && (held.Version == version || cluster.Older(version, held.Version))
}

func (l *Linker) keep(pod Pod) {
	name := types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
	if l.hasVersion(name, pod.Version) {
		return
	}
	if earlier, held := l.pods[name]; held {
		pod.runs = pod.runsSince(earlier, time.Now())
	}
	pod.Selected = l.selects(pod.Namespace, pod.Labels)
	l.pods[name] = pod
	l.sorted = nil
	l.changed()
}

// reselect is for a pod that is held from before the scope changed.
func (l *Linker) reselect(name types.NamespacedName) {
	if pod := l.pods[name]; pod.Selected != l.selects(pod.Namespace, pod.Labels) {
		delete(l.pods, name)
		l.keep(pod)
	}
}

func (l *Linker) drop(name types.NamespacedName) {
	if _, held := l.pods[name]; held {
		delete(l.pods, name)
		l.sorted = nil
		l.changed()
	}
}

// Elsewhere returns the namespaces that have pods which the selectors match, as a hint. It is empty on any error.
func (l *Linker) Elsewhere(ctx context.Context, selectors []labels.Set) []string {
	namespaces := sets.New[string]()
	for _, selector := range selectors {
		query := cluster.Query{Resource: cluster.Pods, Labels: selector.String(), MetadataOnly: true}
		_, _ = l.index.client.List(ctx, query, func(item cluster.Item) { namespaces.Insert(item.Namespace) })
	}
	return sets.List(namespaces.Difference(l.scope.Namespaces))
}
