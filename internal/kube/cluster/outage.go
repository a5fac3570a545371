package cluster

import (
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"syscall"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// outage decides when a gap in the contact with a server becomes an error: at once for a failure
// that is certain, and otherwise when the gap outlasts a timeout, even if a request still hangs.
type outage struct {
	timeout time.Duration
	report  func(error)

	mu sync.Mutex
	// timer is nil while there is no gap. The timer of an earlier gap does nothing when it fires.
	timer   *time.Timer
	cause   error
	overdue bool
}

// begin starts the clock, unless it runs. cause is reported if nothing more is learnt in time.
func (o *outage) begin(cause error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.cause = cause
	if o.timer != nil {
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(o.timeout, func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		if o.timer == timer {
			o.overdue = true
			o.report(o.cause)
		}
	})
	o.timer = timer
}

// explain replaces the cause of a gap, if there is one.
func (o *outage) explain(cause error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.cause = cause
}

// fail takes the error of an attempt to close the gap, and says whether it was reported.
func (o *outage) fail(err error) bool {
	if !isTransient(err) {
		o.end()
		o.report(err)
		return true
	}
	o.begin(err)
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.overdue {
		o.report(err)
	}
	return o.overdue
}

// end stops the clock. Nothing more is reported of this gap once it has returned.
func (o *outage) end() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.timer, o.overdue = nil, false
}

// endIfUnreported is end for a gap that has not become an error, and says whether it ended it.
func (o *outage) endIfUnreported() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.overdue {
		o.timer = nil
	}
	return !o.overdue
}

// isTransient reports whether a healthy server, or a proxy before it, may have caused err.
func isTransient(err error) bool {
	var refusal *apierrors.StatusError
	if errors.As(err, &refusal) {
		return isExpired(err) || apierrors.IsTooManyRequests(err) || isGatewayError(int(refusal.ErrStatus.Code))
	}
	// A connection can be cut in many ways, and few have a type, so this names the errors that are not cuts.
	var network *net.OpError
	if errors.As(err, &network) && (network.Op == "dial" || network.Op == "proxyconnect") {
		return errors.Is(err, syscall.ECONNRESET)
	}
	return !errors.As(err, new(*tls.CertificateVerificationError))
}

// isExpired reports whether the server cannot watch from the resource version that it was given.
func isExpired(err error) bool {
	return apierrors.IsResourceExpired(err) || apierrors.IsGone(err) || apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge)
}
