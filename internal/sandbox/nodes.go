package sandbox

import (
	"context"
	"crypto/tls"
	"crypto/x509"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
)

// stageSet is the Stages that a sandbox plays.
type stageSet struct{}

// nodeSetup is what the simulated nodes need from the control plane.
type nodeSetup struct {
	// options.Nodes is the real count here: 0 means none.
	options Options
	stages  stageSet
	// config is an administrator's, without a rate limit.
	config *rest.Config
	// log writes to stages.log in the sandbox's folder.
	log logr.Logger
	// servingCert is what the API server expects of the kubelet endpoint. It is
	// valid for 127.0.0.1, and the API server dials a node's InternalIP.
	servingCert tls.Certificate
	// clientCAs verifies the API server's client certificate, and no other.
	clientCAs *x509.CertPool
}

// loadStages reads and checks the Stage files, before any process starts.
// It loads nothing yet.
func loadStages([]string) (stageSet, error) {
	return stageSet{}, nil
}

// startNodes creates the nodes and plays them until ctx ends. It returns once
// they are Ready; Start then waits for their not-ready taints to be lifted.
// wait blocks until the playing has ended: before ctx ends, that ends the sandbox.
// It creates nothing yet.
func startNodes(ctx context.Context, _ nodeSetup) (wait func() error, err error) {
	return func() error { <-ctx.Done(); return nil }, nil
}
