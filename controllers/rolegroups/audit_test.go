package rolegroups_test

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/controllers/rolegroups/internal/desired"
)

type version[T client.Object] struct {
	object  T
	deleted bool
}

// history is every version of the namespace's objects of one kind, in order.
type history[T client.Object] struct {
	rig      *rig
	list     client.ObjectList
	mu       sync.Mutex
	versions []version[T]
}

func record[T client.Object](r *rig, list client.ObjectList) *history[T] {
	h := &history[T]{rig: r, list: list}
	watcher, err := watchtools.NewRetryWatcherWithContext(context.Background(), r.list(list).GetResourceVersion(), &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return r.client.Watch(ctx, list.DeepCopyObject().(client.ObjectList), &client.ListOptions{Namespace: r.Namespace, Raw: &options})
		},
	})
	require.NoError(r.T, err)
	r.T.Cleanup(watcher.Stop)
	go func() {
		for event := range watcher.ResultChan() {
			if object, ok := event.Object.(T); ok {
				h.mu.Lock()
				h.versions = append(h.versions, version[T]{object, event.Type == watch.Deleted})
				h.mu.Unlock()
			}
		}
	}()
	return h
}

// all waits until the watch has delivered what exists now.
func (h *history[T]) all() (versions []version[T]) {
	require.NoError(h.rig.T, meta.EachListItem(h.rig.list(h.list.DeepCopyObject().(client.ObjectList)), func(item runtime.Object) error {
		h.rig.until("the watch has caught up", func() bool {
			h.mu.Lock()
			defer h.mu.Unlock()
			versions = slices.Clone(h.versions)
			return slices.ContainsFunc(versions, func(v version[T]) bool { return v.object.GetResourceVersion() == item.(T).GetResourceVersion() })
		})
		return nil
	}))
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.versions)
}

var ownConditions = []string{rbg.ConditionReady, rbg.ConditionRollingUpdateInProgress}

// ownStatus leaves out the conditions of other controllers.
func ownStatus(group *rbg.RoleBasedGroup) rbg.RoleBasedGroupStatus {
	status := *group.Status.DeepCopy()
	status.Conditions = slices.DeleteFunc(status.Conditions, func(c metav1.Condition) bool { return !slices.Contains(ownConditions, c.Type) })
	return status
}

// auditStatuses checks each status that was written against the spec that it was written beside.
func (r *rig) auditStatuses() {
	last := map[types.UID]rbg.RoleBasedGroupStatus{}
	for _, v := range r.groups.all() {
		group := v.object
		before := last[v.object.UID]
		status := ownStatus(v.object)
		last[group.UID] = status
		if equality.Semantic.DeepEqual(status, before) || equality.Semantic.DeepEqual(status, rbg.RoleBasedGroupStatus{}) {
			continue
		}
		where := fmt.Sprintf("%s at generation %d: %+v", group.Name, group.Generation, status)
		require.Equal(r.T, group.Generation, status.ObservedGeneration, where)
		require.Len(r.T, status.Conditions, len(ownConditions), where)
		for _, c := range status.Conditions {
			assert.Equal(r.T, group.Generation, c.ObservedGeneration, where)
			if was := meta.FindStatusCondition(before.Conditions, c.Type); was != nil && was.Status == c.Status {
				assert.Equal(r.T, was.LastTransitionTime, c.LastTransitionTime, where)
			}
		}
		if meta.IsStatusConditionTrue(status.Conditions, rbg.ConditionReady) {
			r.auditReady(group, where)
		}
	}
}

// auditReady reads the pods as they were when the status was stored.
func (r *rig) auditReady(group *rbg.RoleBasedGroup, where string) {
	// The history has no profiles, and they change no first container.
	group = group.DeepCopy()
	for i := range group.Spec.Roles {
		group.Spec.Roles[i].EngineRuntimes = nil
	}
	wanted, err := desired.Build(group, desired.Surroundings{})
	require.NoError(r.T, err, where)
	require.Len(r.T, group.Status.RoleStatuses, len(wanted.Roles), where)
	then := &corev1.PodList{}
	r.list(then, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: group.ResourceVersion, ResourceVersionMatch: metav1.ResourceVersionMatchExact}})
	upToDate := meta.IsStatusConditionFalse(group.Status.Conditions, rbg.ConditionRollingUpdateInProgress)
	for i, role := range wanted.Roles {
		counted := group.Status.RoleStatuses[i]
		assert.Equal(r.T, []any{role.Name, role.Replicas, role.Replicas}, []any{counted.Name, counted.Replicas, counted.ReadyReplicas}, where)
		for index := role.Rollout.Partition; upToDate && index < role.Replicas; index++ {
			for _, member := range role.Members(role.Newest, index) {
				// A test may have deleted the pod just then.
				if at := slices.IndexFunc(then.Items, func(pod corev1.Pod) bool { return pod.Name == member.Name }); at >= 0 {
					want, got := member.Pod().Spec.Containers[0], then.Items[at].Spec.Containers[0]
					assert.Equal(r.T, []any{want.Image, want.Args}, []any{got.Image, got.Args}, "pod %s of %s", member.Name, where)
				}
			}
		}
	}
}

func (r *rig) describeGroups() (text string) {
	var groups rbg.RoleBasedGroupList
	r.list(&groups)
	for _, group := range groups.Items {
		text += fmt.Sprintf("%s at generation %d: %+v\n", group.Name, group.Generation, group.Status)
	}
	return text
}
