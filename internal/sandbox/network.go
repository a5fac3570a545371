package sandbox

import (
	"fmt"
	"net"

	"github.com/crdlink/crdlink/internal/sandbox/egress"
)

// listen opens a loopback port until the sandbox stops.
func (c *Cluster) listen(purpose string) (net.Listener, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(loopback, "0"))
	if err != nil {
		return nil, fmt.Errorf("finding a free port for %s: %w", purpose, err)
	}
	c.onStop(func() error { _ = listener.Close(); return nil }) // its server has closed it, if it got that far
	return listener, nil
}

// startRouter comes before the API server, and outlasts its restarts.
func (c *Cluster) startRouter(router *egress.Router) error {
	listener, err := egress.Listen(c.Dir)
	if err != nil {
		return fmt.Errorf("starting the egress router: %w", err)
	}
	c.supervise(func() error {
		return fmt.Errorf("the egress router stopped unexpectedly: %w", router.Serve(c.life, listener))
	})
	return nil
}
