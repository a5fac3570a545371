package stages

import (
	"context"
	"math"
	"time"

	"github.com/go-logr/logr"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	typedcoordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/utils/ptr"
)

// leaseHolder is the same in every run, so a restart need not wait for its own leases to expire.
const leaseHolder = "crdlink-stages"

// leaseKeeper renews the Lease of one node.
type leaseKeeper struct {
	leases   typedcoordinationv1.LeaseInterface
	node     string
	uid      types.UID
	duration time.Duration
	// last saves a read before each renewal.
	last *coordinationv1.Lease
}

// run says after each attempt that got an answer whether the lease is held.
func (k *leaseKeeper) run(ctx context.Context, tell func(held bool)) {
	const firstRetry = 100 * time.Millisecond
	interval, retry := k.duration/4, firstRetry
	failure := ""
	for {
		pause := wait.Jitter(interval, 0.04)
		if held, err := k.renew(ctx); err == nil {
			tell(held)
			retry = firstRetry
			failure = ""
		} else if ctx.Err() == nil {
			if err.Error() != failure {
				logr.FromContextOrDiscard(ctx).Error(err, "Could not renew a Lease; trying again", "node", k.node)
			}
			failure = err.Error()
			pause = retry
			retry = min(2*retry, interval)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

func (k *leaseKeeper) renew(ctx context.Context) (held bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, k.duration)
	defer cancel()
	lease := k.last
	k.last = nil
	if lease == nil {
		lease, err = k.leases.Get(ctx, k.node, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: k.node}}
		} else if err != nil {
			return false, err
		}
	}
	if !k.claim(lease, metav1.NowMicro()) {
		return false, nil
	}
	if lease.ResourceVersion == "" {
		lease, err = k.leases.Create(ctx, lease, metav1.CreateOptions{})
	} else {
		lease, err = k.leases.Update(ctx, lease, metav1.UpdateOptions{})
	}
	if err != nil {
		return false, err
	}
	k.last = lease
	return true, nil
}

// claim writes a renewal into a lease, unless somebody else's is still running.
func (k *leaseKeeper) claim(lease *coordinationv1.Lease, now metav1.MicroTime) bool {
	spec := &lease.Spec
	if holder := ptr.Deref(spec.HolderIdentity, ""); holder != leaseHolder {
		term := time.Duration(ptr.Deref(spec.LeaseDurationSeconds, 0)) * time.Second
		if holder != "" && spec.RenewTime != nil && now.Sub(spec.RenewTime.Time) < term {
			return false
		}
		if lease.ResourceVersion != "" {
			spec.LeaseTransitions = new(ptr.Deref(spec.LeaseTransitions, 0) + 1)
		}
		spec.HolderIdentity = new(leaseHolder)
		spec.AcquireTime = &now
	}
	spec.RenewTime = &now
	spec.LeaseDurationSeconds = new(int32(math.Ceil(k.duration.Seconds())))
	lease.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: k.node, UID: k.uid}}
	return true
}
