package autoscale

import (
	"math"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
)

// decision is the number of replicas at one time.
type decision struct {
	replicas int32
	// scaledOut is when the scale-down delay last began.
	scaledOut *metav1.Time
	// heldUntil is set while the delay keeps replicas above demand.
	heldUntil time.Time
	// revisit is when the passing of time alone may change the decision, if ever.
	revisit time.Time
}

// decide combines the schedule, the metrics' result, the reservations and the previous decision.
func decide(spec v1alpha1.AutoscalerSpec, status v1alpha1.AutoscalerStatus, defaultDelay time.Duration, now time.Time) decision {
	minimum, boundary := minimumAt(spec, now)
	suggested := ptr.Deref(status.MetricReplicas, 0)
	if suggested <= 0 && len(spec.Metrics) < 2 {
		suggested = minimum
	}
	reserved, expiry := reservedAt(spec.CapacityReservations, now)
	d := decision{
		replicas:  min(max(saturate(int64(suggested)+reserved), minimum), spec.MaxReplicas),
		scaledOut: status.LastSuccessfulScaleOutTime,
		revisit:   earliest(boundary, expiry),
	}
	// A pool starts with one runner, so a first result above that is an increase.
	previous := min(ptr.Deref(status.DesiredReplicas, 1), spec.MaxReplicas)
	switch {
	case d.replicas > previous:
		d.scaledOut = ptr.To(metav1.NewTime(now).Rfc3339Copy())
	case d.replicas < previous && d.scaledOut != nil:
		delay := defaultDelay
		if seconds := spec.ScaleDownDelaySecondsAfterScaleOut; seconds != nil {
			delay = time.Duration(*seconds) * time.Second
		}
		if until := d.scaledOut.Add(delay); until.After(now) {
			d.replicas = previous
			d.heldUntil = until
			d.revisit = earliest(d.revisit, until)
		}
	}
	return d
}

// saturate gives the nearest possible number of replicas.
func saturate(n int64) int32 { return int32(min(max(n, 0), math.MaxInt32)) }
