package cluster

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
)

// timeouts says how long a client bears a server that is silent or busy.
type timeouts struct {
	// A connection that has been idle for pingAfter is pinged, and closed if the answer takes longer than ping.
	pingAfter, ping time.Duration
	// probeEvery stands in for pings over HTTP/1.1, which has none.
	probeEvery time.Duration
	// reconnect is how long a lost watch or connection may take to come back before that is an error.
	reconnect time.Duration
	// open bounds a dial, and the wait for a watch to start.
	open time.Duration
	// A request is sent again for up to resend if the server asks for that. No Retry-After counts for more than maxRetryAfter.
	resend, maxRetryAfter time.Duration
}

// With these, silence is an error after 12 s at most: pingAfter, ping and reconnect in turn.
var defaultTimeouts = timeouts{
	pingAfter: 5 * time.Second, ping: 4 * time.Second, probeEvery: time.Minute, reconnect: 3 * time.Second,
	open: 10 * time.Second, resend: 10 * time.Second, maxRetryAfter: 30 * time.Second,
}

var errNoAnswer = errors.New("it does not answer; check the network, and any VPN or tunnel")

// configureTransport adjusts the transport that client-go builds, rather than replacing it,
// so that certificates, credential plugins and proxies work as they do in kubectl.
func (c *Client) configureTransport(config *rest.Config) {
	dial := config.Dial
	if dial == nil {
		keepAlive := net.KeepAliveConfig{Enable: true, Idle: c.timeouts.pingAfter, Interval: c.timeouts.ping / 4, Count: 4}
		dial = (&net.Dialer{Timeout: c.timeouts.open, KeepAliveConfig: keepAlive}).DialContext
	}
	// With a dialer of its own, a client shares its transport with no other.
	config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &trackedConn{Conn: conn, contact: c.contact}, nil
	}
	config.WrapTransport = transport.Wrappers(c.enablePings, config.WrapTransport, func(next http.RoundTripper) http.RoundTripper {
		return &throttle{next: &timedTransport{next, c}, timeouts: c.timeouts, notBefore: map[string]time.Time{}}
	})
}

func (c *Client) enablePings(outer http.RoundTripper) http.RoundTripper {
	for inner := outer; ; {
		switch found := inner.(type) {
		case *http.Transport:
			found.HTTP2 = &http.HTTP2Config{SendPingTimeout: c.timeouts.pingAfter, PingTimeout: c.timeouts.ping}
			found.IdleConnTimeout = 0 // a client without watches has only its idle connection to tell it of an outage
			return outer
		case utilnet.RoundTripperWrapper:
			inner = found.WrappedRoundTripper()
		default:
			return outer
		}
	}
}

// timedTransport records each answer, and gives up on a watch that does not start.
// It is below the credentials, so the time that a person takes to log in does not count.
type timedTransport struct {
	next   http.RoundTripper
	client *Client
}

func (t *timedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if isWatch(request) {
		// The caller's context ends with the watch, and releases this one.
		ctx, cancel := context.WithCancelCause(request.Context())
		defer time.AfterFunc(t.client.timeouts.open, func() { cancel(errNoAnswer) }).Stop()
		request = request.WithContext(ctx)
	}
	response, err := t.next.RoundTrip(request)
	if err != nil && errors.Is(context.Cause(request.Context()), errNoAnswer) {
		return nil, errNoAnswer
	}
	if err == nil && !isGatewayError(response.StatusCode) {
		t.client.contact.answered(response.ProtoMajor >= 2)
	}
	return response, err
}

func isWatch(request *http.Request) bool { return request.URL.Query().Has("watch") }

// isGatewayError reports whether a status may be a proxy's answer for a server that it cannot reach.
func isGatewayError(code int) bool {
	return code == http.StatusBadGateway || code == http.StatusServiceUnavailable || code == http.StatusGatewayTimeout
}
