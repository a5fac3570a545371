package sandbox

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// ContextName is the kubeconfig context of every sandbox. A Tiltfile tells a
// sandbox by `k8s_context() == 'crdlink-sandbox'`, without asking the cluster.
const ContextName = "crdlink-sandbox"

// clusterName makes Tilt accept the sandbox as a development cluster. Tilt goes
// by the prefix of the cluster's name, from a fixed list of products. Others on
// that list make it run their CLI, load images or look for their Docker daemon;
// this one brings no behaviour with it.
const clusterName = "krucible-" + ContextName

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
}

func writeCredentials(dir string, port int) (*credentials, error) {
	var issue issuer
	clusterCA := issue.authority("crdlink-sandbox")
	serving := issue.server(clusterCA, apiServer)
	admin := issue.client(clusterCA, "crdlink-sandbox-admin", "system:masters")
	tokenKey := issue.key()
	// etcd and the kubelet endpoint trust an authority of their own. Its key is
	// never stored, and the API server holds its only client certificate.
	backendCA := issue.authority("crdlink-sandbox-backend")
	backendClient := issue.client(backendCA, apiServer)
	etcd := issue.server(backendCA, "etcd")
	kubelet := issue.server(backendCA, "kubelet")
	// The server behind an APIService believes the API server, by this certificate, about who is asking.
	proxyCA := issue.authority("crdlink-sandbox-front-proxy")
	proxyClient := issue.client(proxyCA, apiServer)
	if issue.err != nil {
		return nil, issue.err
	}

	host := "https://" + net.JoinHostPort(loopback, strconv.Itoa(port))
	kubeconfig, err := clientcmd.Write(clientcmdapi.Config{
		CurrentContext: ContextName,
		Contexts:       map[string]*clientcmdapi.Context{ContextName: {Cluster: clusterName, AuthInfo: ContextName, Namespace: "default"}},
		Clusters:       map[string]*clientcmdapi.Cluster{clusterName: {Server: host, CertificateAuthorityData: clusterCA.certPEM}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{ContextName: {ClientCertificateData: admin.certPEM, ClientKeyData: admin.keyPEM}},
	})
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
	}, nil
}
