package cluster

import (
	"errors"
	"fmt"

	_ "k8s.io/client-go/plugin/pkg/client/auth" // a kubeconfig may name an auth-provider
	"k8s.io/client-go/tools/clientcmd"
)

// FromKubeconfig returns a client for the cluster that config selects. Each distinct warning of the API server goes to warn once.
func FromKubeconfig(config clientcmd.ClientConfig, warn func(string)) (*Client, error) {
	rest, err := config.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no Kubernetes context is set; set KUBECONFIG, or get a cluster with `crdlink-sandbox run -- COMMAND`")
	}
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	namespace, _, err := config.Namespace()
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	rest.WarningHandlerWithContext = &warnings{warn: warn}
	return New(rest, namespace)
}

// discardTokens is for a kubeconfig that has no file. The oidc provider panics if it has nowhere to put a refreshed token.
type discardTokens struct{}

func (discardTokens) Persist(map[string]string) error { return nil }
