package rolegroups

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/controllers/rolegroups/internal/plan"
)

// portRange remembers no number. One is taken while a group's status or a pod has it.
type portRange struct {
	first, count int32
	// allocating is held from the search for free numbers until those drawn are stored.
	allocating sync.Mutex
	// unserved holds the requests of the groups that found too few.
	unserved sync.Map
}

func (r *portRange) exhausted() error {
	cause := fmt.Errorf("too few of the ports %d to %d are free; raise the controller's --port-range, or scale another group down", r.first, r.first+r.count-1)
	return obstacle{error: cause, reason: rbg.ReasonPortsExhausted}
}

func (r *portRange) setWaiting(group reconcile.Request, waits bool) {
	if waits {
		r.unserved.Store(group, nil)
	} else {
		r.unserved.Delete(group)
	}
}

// waiting wakes those groups, after a change that may have freed a number.
func (r *portRange) waiting(context.Context, client.Object) (requests []reconcile.Request) {
	for group := range r.unserved.Range {
		requests = append(requests, group.(reconcile.Request))
	}
	return requests
}

// portLease is one pass's turn at the range. It takes the lock only once a number is asked for.
type portLease struct {
	*portRange
	group reconcile.Request
	// search returns the free numbers.
	search         func() ([]int32, error)
	free           []int32
	locked, ranOut bool
	err            error
}

// lease takes a client whose reads wait for the writes in flight.
func (r *portRange) lease(ctx context.Context, from client.Reader, group reconcile.Request) *portLease {
	return &portLease{portRange: r, group: group, search: func() ([]int32, error) { return r.findFree(ctx, from) }}
}

func (l *portLease) next() (int32, bool) {
	if !l.locked {
		l.allocating.Lock()
		l.locked = true
		// From before the search, or a number that is freed during it would wake nobody.
		l.setWaiting(l.group, true)
		l.free, l.err = l.search()
	}
	if len(l.free) == 0 {
		l.ranOut = true
		return 0, false
	}
	number := l.free[0]
	l.free = l.free[1:]
	return number, true
}

func (l *portLease) release() {
	l.setWaiting(l.group, l.ranOut)
	if l.locked {
		l.allocating.Unlock()
	}
}

// findFree returns the numbers in a random order.
func (r *portRange) findFree(ctx context.Context, from client.Reader) (free []int32, err error) {
	var groups rbg.RoleBasedGroupList
	var pods corev1.PodList
	if err := errors.Join(from.List(ctx, &groups, client.UnsafeDisableDeepCopy), from.List(ctx, &pods, client.UnsafeDisableDeepCopy)); err != nil {
		return nil, fmt.Errorf("looking for free ports: %w", err)
	}
	taken := map[int32]bool{}
	take := func(ports []rbg.AllocatedPort) {
		for _, port := range ports {
			taken[port.Number] = true
		}
	}
	for i := range groups.Items {
		for _, role := range groups.Items[i].Status.RoleStatuses {
			take(role.Ports)
		}
	}
	for i := range pods.Items {
		take(plan.PortsOf(&pods.Items[i]))
	}
	for _, offset := range rand.Perm(int(r.count)) {
		if number := r.first + int32(offset); !taken[number] {
			free = append(free, number)
		}
	}
	return free, nil
}
