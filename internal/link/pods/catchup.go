package pods

import (
	"context"
	"time"

	"github.com/crdlink/crdlink/internal/kube/cluster"
)

const (
	// maxListed bounds what it costs a row to turn green among many pods.
	maxListed = 200
	// newFor is how long a pod counts as new once it is steady.
	newFor = 10 * time.Second
)

// CatchUp waits until Pods knows of each pod as it is now. Watches keep no order among
// themselves, so an operator's "Ready" can overtake the pod that it created just before.
func (l *Linker) CatchUp(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	for _, watch := range l.watches {
		entries, queries := l.toCatchUpWith(watch)
		for _, query := range queries {
			if err := entries.CatchUp(ctx, query); err != nil {
				return err
			}
		}
	}
	// A cache takes in an event just before it hands that on.
	l.index.mu.Lock()
	defer l.index.mu.Unlock()
	l.stale = true
	return nil
}

// toCatchUpWith picks all pods or, if there are many, those that are Pending and the linked ones that may just have crashed.
func (l *Linker) toCatchUpWith(watch *podWatch) (*cluster.Cache[entry], []cluster.Query) {
	l.index.mu.Lock()
	defer l.index.mu.Unlock()
	if watch.entries.Len() <= maxListed {
		return watch.entries, []cluster.Query{{Resource: cluster.Pods, Namespace: watch.namespace}}
	}
	queries := []cluster.Query{{Resource: cluster.Pods, Namespace: watch.namespace, Fields: "status.phase=Pending"}}
	for _, pod := range l.pods {
		watched := watch.namespace == "" || watch.namespace == pod.Namespace
		if watched && time.Since(pod.SteadyAt()) < newFor {
			queries = append(queries, cluster.Query{Resource: cluster.Pods, Namespace: pod.Namespace, Fields: cluster.Named(pod.Name)})
		}
	}
	return watch.entries, queries
}
