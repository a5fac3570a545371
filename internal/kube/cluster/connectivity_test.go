package cluster

import (
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/crdlink/crdlink/internal/testenv/netfault"
	"github.com/crdlink/crdlink/internal/testenv/poll"
)

// monitor makes one request, and returns whether the client's monitor now reports an outage.
func monitor(t *testing.T, client *Client) func() bool {
	var away atomic.Bool
	go client.Monitor(t.Context(), func(err error) { away.Store(err != nil) })
	var err error
	// On a busy machine, a short ping timeout can cut the request off.
	poll.Until(t, "the server answers", func() bool {
		err = client.GetPath(t.Context(), "/apis", nil)
		return !utilnet.IsHTTP2ConnectionLost(err)
	})
	require.NoError(t, err)
	return away.Load
}

func TestAClientWithoutWatchesNoticesAnOutage(t *testing.T) {
	t.Parallel()
	for protocol, options := range protocols {
		for name, begin := range map[string]func(*netfault.Proxy){"stalled": (*netfault.Proxy).Stall, "refused": (*netfault.Proxy).Refuse} {
			t.Run(protocol+"/"+name, func(t *testing.T) {
				s := newServer(t, options...)
				away := monitor(t, s.client(shortTimeouts))
				begin(s.proxy)
				poll.Until(t, "the outage is reported", away)
				// A refusal proves contact as well as anything.
				s.handle(func(w http.ResponseWriter, _ *http.Request) bool {
					refuse(w, http.StatusForbidden, "", "not for you")
					return true
				})
				s.proxy.Resume()
				poll.Until(t, "its end is reported", func() bool { return !away() })
			})
		}
	}
}

type countingListener struct {
	net.Listener
	reads *atomic.Int32
}

func (l countingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return countingConn{conn, l.reads}, err
}

type countingConn struct {
	net.Conn
	reads *atomic.Int32
}

func (c countingConn) Read(buffer []byte) (int, error) {
	defer c.reads.Add(1)
	return c.Conn.Read(buffer)
}

func TestAtRestThereArePingsAndNoRequests(t *testing.T) {
	var reads atomic.Int32
	s := newServer(t, func(s *httptest.Server) { s.Listener = countingListener{s.Listener, &reads} })
	limits := shortTimeouts
	limits.ping, limits.open = longTimeouts.ping, longTimeouts.open
	client := s.client(limits)
	away := monitor(t, client)
	startWatcher(t, client).await("first")
	enough := reads.Load() + 10
	poll.Until(t, "several pings have come", func() bool { return reads.Load() >= enough })
	assert.False(t, away())
	assert.Len(t, s.seen(false), 2)
	assert.Len(t, s.seen(true), 1)
}
