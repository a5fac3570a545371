package testenv

import (
	"net/url"
	"path/filepath"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/crdlink/crdlink/internal/testenv/netfault"
)

// Proxy is a way to a world's API server that can fail as a network does.
type Proxy struct {
	*netfault.Proxy
	// Kubeconfig and Config go through the proxy.
	Kubeconfig string
	Config     *rest.Config
}

// Proxy starts a proxy to the world's API server. The world's own requests do not go through it.
func (w *World) Proxy() *Proxy {
	w.T.Helper()
	server, err := url.Parse(w.Cluster.Config.Host)
	require.NoError(w.T, err)
	p := &Proxy{Proxy: netfault.NewProxy(w.T, server.Host)}
	server.Host = p.Address
	p.Config = rest.CopyConfig(w.Cluster.Config)
	p.Config.Host = server.String()

	config, err := clientcmd.LoadFromFile(w.Kubeconfig)
	require.NoError(w.T, err)
	config.Clusters[config.Contexts[config.CurrentContext].Cluster].Server = server.String()
	p.Kubeconfig = filepath.Join(w.T.TempDir(), "kubeconfig")
	require.NoError(w.T, clientcmd.WriteToFile(*config, p.Kubeconfig))
	return p
}
