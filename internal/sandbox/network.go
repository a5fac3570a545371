package sandbox

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"path/filepath"

	"github.com/go-logr/logr"
	"k8s.io/client-go/dynamic"

	"github.com/crdlink/crdlink/internal/sandbox/egress"
	"github.com/crdlink/crdlink/internal/sandbox/node/layout"
	"github.com/crdlink/crdlink/internal/sandbox/skip"
)

// startNetwork starts the egress router and what it leads to. They come before the API server, and outlast its restarts.
func (c *Cluster) startNetwork(opts Options) error {
	router := &egress.Router{Client: c.client}
	c.router = router
	var err error
	if !opts.Bare {
		c.kubelet, err = c.listen("the kubelet endpoint")
		if err != nil {
			return err
		}
		router.Kubelet = c.kubelet.Addr().String()
	}
	switch {
	case opts.RealPods:
		router.Node = &egress.Node{Networks: []netip.Prefix{layout.PodNetwork, netip.PrefixFrom(layout.NodeIP, 32)}, Dial: c.node.Dial}
	case !opts.Bare:
		c.skipper, err = c.startSkipServer(router)
		if err != nil {
			return err
		}
		router.Backend = c.skipper.Backend
		c.metrics, err = c.listen("metrics.k8s.io")
		if err != nil {
			return err
		}
		router.Metrics = c.metrics.Addr().String()
	}
	listener, err := egress.Listen(c.Dir)
	if err != nil {
		return fmt.Errorf("starting the egress router: %w", err)
	}
	c.supervise(func() error {
		return fmt.Errorf("the egress router stopped unexpectedly: %w", router.Serve(c.life, listener))
	})
	return nil
}

// startSkipServer answers for skipped webhooks and APIServices. The controller is run later, once it can watch.
func (c *Cluster) startSkipServer(router *egress.Router) (*skip.Controller, error) {
	client, err := dynamic.NewForConfig(c.internalConfig())
	if err != nil {
		return nil, err
	}
	listener, err := c.listen("skipped webhooks")
	if err != nil {
		return nil, err
	}
	logFile, err := openLog(filepath.Join(c.Dir, "skipped.log"))
	if err != nil {
		return nil, err
	}
	c.onStop(logFile.Close)
	// This authority signs for any name, so it is trusted for nothing else, and its key is never stored.
	var issue issuer
	ca := issue.authority("crdlink-sandbox-skipped")
	if issue.err != nil {
		return nil, issue.err
	}

	skipper := skip.New(skip.Options{
		Client: client, Listener: listener, CA: ca.certPEM, LeadsToProcess: router.LeadsToProcess,
		Log: logr.FromSlogHandler(slog.NewTextHandler(logFile, nil)),
		Certificate: func(name string) (tls.Certificate, error) {
			var issue issuer
			pair := issue.server(ca, "skipped", cmp.Or(name, "localhost"))
			if issue.err != nil {
				return tls.Certificate{}, issue.err
			}
			return pair.forTLS(), nil
		},
	})
	c.supervise(func() error { return died("the server for skipped webhooks", skipper.Serve(c.life), logFile.Name()) })
	return skipper, nil
}

// listen opens a loopback port until the sandbox stops.
func (c *Cluster) listen(purpose string) (net.Listener, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(loopback, "0"))
	if err != nil {
		return nil, fmt.Errorf("finding a free port for %s: %w", purpose, err)
	}
	c.onStop(func() error { _ = listener.Close(); return nil }) // its server has closed it, if it got that far
	return listener, nil
}
