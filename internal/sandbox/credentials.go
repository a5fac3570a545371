package sandbox

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/crdlink/crdlink/internal/sandbox/egress"
	"github.com/crdlink/crdlink/internal/sandbox/node/layout"
)

// The kubeconfig's context, by which a Tiltfile tells a sandbox without asking the cluster.
const (
	ContextName = "crdlink-sandbox"
	// RealContextName is another, so that a Tiltfile which skips its builds in the sandbox builds for real pods.
	RealContextName = ContextName + "-real"
)

// clusterPrefix makes Tilt accept the sandbox as a development cluster. Tilt goes
// by the prefix of the cluster's name, from a fixed list of products. Others on
// that list make it run their CLI, load images or look for their Docker daemon;
// this one brings no behaviour with it.
const clusterPrefix = "krucible-"

// Files in the sandbox's folder.
const (
	kubeconfigFile   = "kubeconfig"
	clusterCAFile    = "ca.crt"
	clusterCAKeyFile = "ca.key"
	servingKeyFile   = "apiserver.pem"
	tokenKeyFile     = "service-account.key"
	backendCAFile    = "backend-ca.crt"
	backendKeyFile   = "apiserver-backend-client.pem"
	proxyCAFile      = "front-proxy-ca.crt"
	proxyKeyFile     = "front-proxy-client.pem"
)

// credentials are those used inside this process; the components read theirs from files.
type credentials struct {
	admin            *rest.Config
	kubeconfig       []byte
	etcdTLS          *tls.Config
	kubeletServing   tls.Certificate
	kubeletClientCAs *x509.CertPool
	// proxyClientCAs verifies the API server when it calls an APIService.
	proxyClientCAs *x509.CertPool
	// clusterCA and backendCA issue those of a real node.
	clusterCA, backendCA keyPair
}

func writeCredentials(dir string, port int, context string) (*credentials, error) {
	var issue issuer
	clusterCA := issue.authority("crdlink-sandbox")
	serving := issue.server(clusterCA, apiServer, layout.NodeIP.String(), layout.APIServiceIP.String(),
		"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local")
	admin := issue.client(clusterCA, "crdlink-sandbox-admin", "system:masters")
	tokenKey := issue.key()
	// etcd and the kubelet endpoint trust an authority of their own. Its key is
	// never stored, and the API server holds its only client certificate.
	backendCA := issue.authority("crdlink-sandbox-backend")
	backendClient := issue.client(backendCA, apiServer)
	etcd := issue.server(backendCA, "etcd")
	kubelet := issue.server(backendCA, "kubelet", egress.KubeletIP)
	// The server behind an APIService believes the API server, by this certificate, about who is asking.
	proxyCA := issue.authority("crdlink-sandbox-front-proxy")
	proxyClient := issue.client(proxyCA, apiServer)
	if issue.err != nil {
		return nil, issue.err
	}

	host := "https://" + net.JoinHostPort(loopback, strconv.Itoa(port))
	kubeconfig, err := encodeKubeconfig(context, host, clusterCA, admin)
	if err != nil {
		return nil, err
	}
	for name, data := range map[string][]byte{
		kubeconfigFile:   kubeconfig,
		clusterCAFile:    clusterCA.certPEM,
		clusterCAKeyFile: clusterCA.keyPEM,
		servingKeyFile:   serving.bundle(),
		tokenKeyFile:     tokenKey.keyPEM,
		backendCAFile:    backendCA.certPEM,
		backendKeyFile:   backendClient.bundle(),
		proxyCAFile:      proxyCA.certPEM,
		proxyKeyFile:     proxyClient.bundle(),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			return nil, err
		}
	}
	return &credentials{
		kubeconfig: kubeconfig,
		clusterCA:  clusterCA,
		backendCA:  backendCA,
		admin: &rest.Config{
			Host:            host,
			QPS:             -1,
			TLSClientConfig: rest.TLSClientConfig{CAData: clusterCA.certPEM, CertData: admin.certPEM, KeyData: admin.keyPEM},
		},
		etcdTLS: &tls.Config{
			MinVersion:   tls.VersionTLS13,
			Certificates: []tls.Certificate{etcd.forTLS()},
			ClientAuth:   tls.RequireAndVerifyClientCert,
			ClientCAs:    backendCA.pool(),
		},
		kubeletServing:   kubelet.forTLS(),
		kubeletClientCAs: backendCA.pool(),
		proxyClientCAs:   proxyCA.pool(),
	}, nil
}

func encodeKubeconfig(context, host string, ca, user keyPair) ([]byte, error) {
	return clientcmd.Write(clientcmdapi.Config{
		CurrentContext: context,
		Contexts:       map[string]*clientcmdapi.Context{context: {Cluster: clusterPrefix + context, AuthInfo: context, Namespace: "default"}},
		Clusters:       map[string]*clientcmdapi.Cluster{clusterPrefix + context: {Server: host, CertificateAuthorityData: ca.certPEM}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{context: {ClientCertificateData: user.certPEM, ClientKeyData: user.keyPEM}},
	})
}

// addOnsUser is CoreDNS and the provisioner of volumes.
const addOnsUser = "crdlink-sandbox-add-ons"

// nodeFiles returns the credentials of the real node's programs.
func (c *credentials) nodeFiles() (map[string][]byte, error) {
	var issue issuer
	files := map[string][]byte{
		layout.KubeletServing:  issue.server(c.backendCA, "kubelet", layout.NodeIP.String(), layout.Name).bundle(),
		layout.KubeletClientCA: c.backendCA.certPEM,
	}
	users := map[string]keyPair{
		layout.KubeletKubeconfig: issue.client(c.clusterCA, "system:node:"+layout.Name, "system:nodes"),
		layout.ProxyKubeconfig:   issue.client(c.clusterCA, "system:kube-proxy"),
		layout.AddOnsKubeconfig:  issue.client(c.clusterCA, addOnsUser),
	}
	errs := []error{issue.err}
	for name, user := range users {
		var err error
		files[name], err = encodeKubeconfig("default", fmt.Sprintf("https://%s:%d", layout.NodeIP, layout.APIPort), c.clusterCA, user)
		errs = append(errs, err)
	}
	return files, errors.Join(errs...)
}
