// Package netfault fails connections in tests. It is apart from testenv for the packages that testenv itself imports.
package netfault

import (
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// Proxy forwards TCP connections to a loopback server, and can fail as a network does.
type Proxy struct {
	// Address is where the proxy listens.
	Address string

	target  string
	running sync.WaitGroup

	mu      sync.Mutex
	resumed *sync.Cond
	mode    proxyMode
	clients map[*net.TCPConn]bool
}

type proxyMode int

const (
	forwarding proxyMode = iota
	stalled
	refusing
)

// NewProxy forwards to target, a host and port, until the test ends.
func NewProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	p := &Proxy{Address: listener.Addr().String(), target: target, clients: map[*net.TCPConn]bool{}}
	p.resumed = sync.NewCond(&p.mu)
	p.running.Go(func() {
		for {
			client, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			p.running.Go(func() { p.serve(client) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		p.Refuse()
		p.running.Wait()
	})
	return p
}

// Stall passes nothing on and closes nothing, on open connections and on new ones, until Resume.
func (p *Proxy) Stall() { p.setMode(stalled) }

// Refuse resets every open connection, and each new one until Resume. The port stays bound, so that no other server can take it.
func (p *Proxy) Refuse() {
	p.setMode(refusing)
	p.Cut()
}

// Resume forwards again, beginning with what Stall held back.
func (p *Proxy) Resume() { p.setMode(forwarding) }

// Cut resets the connections that are open now.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for client := range p.clients {
		reset(client)
	}
}

func (p *Proxy) setMode(mode proxyMode) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.mode = mode
	p.resumed.Broadcast()
}

// mayForward waits out a stall.
func (p *Proxy) mayForward() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.mode == stalled {
		p.resumed.Wait()
	}
	return p.mode == forwarding
}

func (p *Proxy) serve(client *net.TCPConn) {
	p.mu.Lock()
	p.clients[client] = true
	p.mu.Unlock()
	defer func() {
		reset(client)
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.clients, client)
	}()
	if !p.mayForward() {
		return
	}
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		return
	}
	p.running.Go(func() { p.forward(server, client) })
	p.forward(client, server)
}

func (p *Proxy) forward(to, from net.Conn) {
	defer to.Close()
	buffer := make([]byte, 32<<10)
	for {
		n, readErr := from.Read(buffer)
		if !p.mayForward() {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil || readErr != nil {
			return
		}
	}
}

func reset(conn *net.TCPConn) {
	_ = conn.SetLinger(0)
	_ = conn.Close()
}
