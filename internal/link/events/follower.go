package events

import (
	"cmp"
	"maps"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kube/manifest"
)

// Subjects are what a row wants to hear of.
type Subjects struct {
	UIDs sets.Set[types.UID]
	// Refs are for an event that names no UID.
	Refs       sets.Set[manifest.Ref]
	Namespaces sets.Set[string]
}

// Add takes in an object, with the UIDs of whatever else stands or falls with it.
func (s *Subjects) Add(ref manifest.Ref, uids ...types.UID) {
	if s.UIDs == nil {
		*s = Subjects{sets.New[types.UID](), sets.New[manifest.Ref](), sets.New[string]()}
	}
	s.UIDs.Insert(uids...)
	s.Refs.Insert(ref)
	// The events of a cluster-scoped object go there.
	s.Namespaces.Insert(cmp.Or(ref.Namespace, metav1.NamespaceDefault))
}

func (s Subjects) include(warning Warning) bool {
	return s.UIDs.Has(warning.uid) || warning.uid == "" && s.Refs.Has(warning.About)
}

// Follower collects the warnings of one row, once for each reason and object.
type Follower struct {
	index   *Index
	changed func()
	since   time.Time

	subjects Subjects
	watches  map[string]*watch
	// told holds each warning without its message and time.
	told sets.Set[Warning]
	news []Warning
}

// NewFollower returns one that calls changed when it has news.
func (x *Index) NewFollower(changed func()) *Follower {
	return &Follower{index: x, changed: changed, since: time.Now().Add(-lookBack), told: sets.New[Warning]()}
}

// Follow replaces the subjects. With none, it lets go of all watches.
func (f *Follower) Follow(subjects Subjects) {
	x := f.index
	x.mu.Lock()
	defer x.mu.Unlock()
	before := f.watches
	f.subjects = subjects
	f.watches = map[string]*watch{}
	maps.DeleteFunc(f.told, func(warning Warning, _ sets.Empty) bool { return !subjects.include(warning) })
	for namespace := range subjects.Namespaces {
		if x.watches[namespace] == nil {
			x.watches[namespace] = x.start(namespace)
		}
		w := x.watches[namespace]
		w.followers.Insert(f)
		f.watches[namespace] = w
		for _, warning := range w.recent {
			f.offer(warning)
		}
	}
	for namespace, w := range before {
		if f.watches[namespace] == nil && len(w.followers.Delete(f)) == 0 {
			w.cache.Stop()
			delete(x.watches, namespace)
		}
	}
}

func (f *Follower) offer(warning Warning) {
	kind := Warning{About: warning.About, uid: warning.uid, Reason: warning.Reason}
	if f.subjects.include(warning) && warning.seen.After(f.since) && !f.told.Has(kind) {
		f.told.Insert(kind)
		f.news = append(f.news, warning)
		f.changed()
	}
}

// News returns the warnings since the last call, and whether the user may not watch some.
func (f *Follower) News() (news []Warning, forbidden bool) {
	f.index.mu.Lock()
	defer f.index.mu.Unlock()
	news, f.news = f.news, nil
	for _, w := range f.watches {
		forbidden = forbidden || apierrors.IsForbidden(w.cache.Get("", "").Err)
	}
	return news, forbidden
}
