package main

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"k8s.io/client-go/util/cert"

	"github.com/crdlink/crdlink/controllers/stages"
)

const loopback = "127.0.0.1"

// kubeletFlags describe the endpoint that serves the logs of simulated containers.
type kubeletFlags struct {
	address, certFile, keyFile, clientCAFile string
}

func (k *kubeletFlags) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&k.address, "server-address", "", "serve the logs of simulated containers on `host:port` (default host: loopback)")
	flags.StringVar(&k.certFile, "tls-cert-file", "", "the log endpoint's certificate `file` (default: a self-signed one)")
	flags.StringVar(&k.keyFile, "tls-private-key-file", "", "the key `file` of --tls-cert-file")
	flags.StringVar(&k.clientCAFile, "client-ca-file", "", "a `file` with the API server's kubelet client certificate or its authority; the log endpoint lets in nobody else")
}

// listen opens the endpoint, if it was asked for, and puts it in options.
func (k *kubeletFlags) listen(log logr.Logger, options *stages.Options) error {
	switch {
	case k.address != "" && k.clientCAFile == "":
		return errors.New("--server-address needs --client-ca-file, because only the API server is let in")
	case k.clientCAFile == "":
		if options.NodePort != 0 || k.certFile != "" || k.keyFile != "" {
			log.Info("Warning: container logs are not served, because there is no --client-ca-file")
		}
		return nil
	case k.address == "" && options.NodePort == 0:
		return errors.New("--client-ca-file needs a place to listen; add --node-port or --server-address")
	}
	host, port, err := net.SplitHostPort(cmp.Or(k.address, ":"+strconv.Itoa(int(options.NodePort))))
	if err != nil {
		return fmt.Errorf("--server-address: %q is not host:port", k.address)
	}
	endpoint := &stages.KubeletEndpoint{}
	if endpoint.ClientCAs, err = cert.NewPool(k.clientCAFile); err != nil {
		return fmt.Errorf("--client-ca-file: %w", err)
	}
	if endpoint.Certificate, err = k.certificate(); err != nil {
		return err
	}
	if endpoint.Listener, err = net.Listen("tcp", net.JoinHostPort(cmp.Or(host, loopback), port)); err != nil {
		return fmt.Errorf("opening the log endpoint (choose another --server-address or --node-port): %w", err)
	}
	if ip := endpoint.Listener.Addr().(*net.TCPAddr).IP; options.NodeIP == "" && !ip.IsUnspecified() {
		options.NodeIP = ip.String()
	}
	options.Kubelet = endpoint
	log.Info("Serving the logs of simulated containers", "address", endpoint.Listener.Addr().String())
	return nil
}

func (k *kubeletFlags) certificate() (tls.Certificate, error) {
	if (k.certFile == "") != (k.keyFile == "") {
		return tls.Certificate{}, errors.New("pass both --tls-cert-file and --tls-private-key-file, or neither")
	}
	if k.certFile != "" {
		pair, err := tls.LoadX509KeyPair(k.certFile, k.keyFile)
		if err != nil {
			return pair, fmt.Errorf("reading --tls-cert-file %s and its key: %w", k.certFile, err)
		}
		return pair, nil
	}
	certificate, key, err := cert.GenerateSelfSignedCertKey(loopback, nil, []string{"localhost"})
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("making a certificate for the log endpoint: %w", err)
	}
	return tls.X509KeyPair(certificate, key)
}
