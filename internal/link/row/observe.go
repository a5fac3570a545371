package row

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/link/owned"
	"github.com/crdlink/crdlink/internal/link/pods"
)

// snapshot is what one pass has observed.
type snapshot struct {
	now   time.Time
	kinds map[kinds.Name]kindLookup
	// objects holds, by position, what the watches show of the objects that may have changed.
	objects map[int]objectLookup
	// watched is what the running watches were started for.
	watched *watchList
	pods    []pods.Pod
	podsErr error
	owned   *owned.Found
	// explaining is set once the custom kinds that an unready object may own are followed.
	explaining bool
	// revisionNumber gives that of a ReplicaSet.
	revisionNumber func(types.UID) int64
	// pruned is the result of an attempt to prune that has ended since the last pass.
	pruned *error
	// hooks is the latest news of the hooks, if there is any.
	hooks *hookStatus
}

// kindLookup is what the cluster says of a kind.
type kindLookup struct {
	kind kinds.Kind
	err  error
	// provider is set for a missing kind that another row defines.
	provider *Provider
}

// objectLookup is what the watch with the given key shows of an object.
type objectLookup struct {
	key watchKey
	cluster.Lookup[observation]
	// rewound is set if the cluster has gone back to before what the row had seen, as after a restore.
	rewound bool
}

func (r *Row) observe(ctx context.Context) snapshot {
	seen := snapshot{kinds: map[kinds.Name]kindLookup{}, watched: r.watches.list}
	seen.objects = r.observeObjects(ctx)
	for queue := slices.Clone(r.memory.kinds); len(queue) > 0; queue = queue[1:] {
		if _, done := seen.kinds[queue[0]]; !done {
			seen.kinds[queue[0]] = r.lookUpKind(ctx, queue[0])
			queue = append(queue, r.memory.linkKinds.Needs(seen.kinds[queue[0]].kind)...)
		}
	}
	if seen.watched != nil {
		seen.pods, seen.podsErr = r.linker.Pods(ctx)
		groups := r.memory.explainedGroups(time.Now())
		seen.explaining = len(groups) > 0
		if related := r.relatedKinds(ctx, groups); !slices.Equal(related, r.watches.related) {
			r.followOwned(related)
		}
	}
	seen.owned = r.owned.Found()
	seen.revisionNumber = r.Shared.pods.RevisionNumber
	select {
	case err := <-r.pruned:
		seen.pruned = &err
	default:
	}
	seen.hooks = r.hookNews.Swap(nil)
	seen.now = time.Now()
	return seen
}

func (r *Row) lookUpKind(ctx context.Context, name kinds.Name) kindLookup {
	var lookup kindLookup
	lookup.kind, lookup.err = r.catalog.Resolve(ctx, name)
	if kinds.Absent(lookup.err) && r.Others != nil && r.memory.crdOf(name) < 0 {
		if provider, found := r.Others.Provider(ctx, name, r.changed.Notify); found {
			lookup.provider = &provider
		}
	}
	return lookup
}
