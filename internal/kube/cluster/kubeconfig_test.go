package cluster

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"

	"github.com/crdlink/crdlink/internal/testenv/poll"
)

func writeFile(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

func idToken(expires int64) string {
	return "header." + base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp": %d}`, expires)) + ".signature"
}

func oidc(issuer, token string) *clientcmdapi.AuthProviderConfig {
	return &clientcmdapi.AuthProviderConfig{Name: "oidc", Config: map[string]string{
		"idp-issuer-url": issuer, "client-id": "test", "id-token": token, "refresh-token": "refresh",
	}}
}

// issuer starts an identity provider that hands out token.
func issuer(t *testing.T, token string) string {
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"token_endpoint": "http://%s/token", "access_token": "unused", "id_token": %q}`, r.Host, token)
	}))
	t.Cleanup(provider.Close)
	return provider.URL
}

func plugin(t *testing.T, credentials map[string]string) *clientcmdapi.ExecConfig {
	const version = "client.authentication.k8s.io/v1"
	output, err := json.Marshal(map[string]any{"apiVersion": version, "kind": "ExecCredential", "status": credentials})
	require.NoError(t, err)
	return &clientcmdapi.ExecConfig{APIVersion: version, Command: "cat", Args: []string{writeFile(t, output)}, InteractiveMode: clientcmdapi.NeverExecInteractiveMode}
}

// tunnel starts an HTTP proxy that joins every CONNECT to target, whatever it asks for.
func tunnel(t *testing.T, target string) string {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		server, err := net.Dial("tcp", target)
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		defer server.Close()
		client, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer client.Close()
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(server, client) }()
		_, _ = io.Copy(client, server)
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL
}

func kubeconfigOf(cluster *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) clientcmd.ClientConfig {
	return clientcmd.NewDefaultClientConfig(clientcmdapi.Config{
		CurrentContext: "test", Contexts: map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test"}},
		Clusters: map[string]*clientcmdapi.Cluster{"test": cluster}, AuthInfos: map[string]*clientcmdapi.AuthInfo{"test": user},
	}, nil)
}

// Each case also shows that pings survive the layers that it adds to the transport.
func TestEveryKindOfKubeconfigWorks(t *testing.T) {
	t.Parallel()
	chain, key, err := cert.GenerateSelfSignedCertKey("person", nil, nil)
	require.NoError(t, err)
	leaf, _ := pem.Decode(chain)
	fresh := idToken(time.Now().Add(time.Hour).Unix())

	type (
		cluster = clientcmdapi.Cluster
		user    = clientcmdapi.AuthInfo
	)
	for name, test := range map[string]struct {
		edit func(*server, *cluster, *user)
		want string
	}{
		"token":      {func(_ *server, _ *cluster, u *user) { u.Token = "plain" }, "Bearer plain"},
		"tokenFile":  {func(s *server, _ *cluster, u *user) { u.TokenFile = writeFile(s.t, []byte("filed")) }, "Bearer filed"},
		"basic auth": {func(_ *server, _ *cluster, u *user) { u.Username, u.Password = "a", "b" }, "Basic YTpi"},
		"oidc":       {func(s *server, _ *cluster, u *user) { u.AuthProvider = oidc(issuer(s.t, "unused"), fresh) }, "Bearer " + fresh},
		"oidc with an expired token": {func(s *server, _ *cluster, u *user) {
			u.AuthProvider = oidc(issuer(s.t, fresh), idToken(1))
		}, "Bearer " + fresh},
		"exec with a token": {func(s *server, _ *cluster, u *user) {
			u.Exec = plugin(s.t, map[string]string{"token": "made"})
		}, "Bearer made"},
		"exec with a certificate": {func(s *server, _ *cluster, u *user) {
			u.Exec = plugin(s.t, map[string]string{"clientCertificateData": string(chain), "clientKeyData": string(key)})
		}, "certificate"},
		"certificates in files": {func(s *server, c *cluster, u *user) {
			c.CertificateAuthority, c.CertificateAuthorityData = writeFile(s.t, s.authority()), nil
			u.ClientCertificate, u.ClientKey = writeFile(s.t, chain), writeFile(s.t, key)
		}, "certificate"},
		"tls-server-name": {func(_ *server, c *cluster, _ *user) { c.TLSServerName = "example.com" }, "example.com"},
		"insecure-skip-tls-verify": {func(_ *server, c *cluster, u *user) {
			c.InsecureSkipTLSVerify, c.CertificateAuthorityData, u.Token = true, nil, "plain"
		}, "Bearer plain"},
		"proxy-url": {func(s *server, c *cluster, u *user) {
			// Without the tunnel, this address does not even speak TLS.
			c.ProxyURL = tunnel(s.t, s.proxy.Address)
			c.Server, u.Token = strings.Replace(c.ProxyURL, "http:", "https:", 1), "plain"
		}, "Bearer plain"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newServer(t, func(s *httptest.Server) { s.TLS = &tls.Config{ClientAuth: tls.RequestClientCert} })
			s.handle(func(w http.ResponseWriter, r *http.Request) bool {
				got := r.Header.Get("Authorization") + r.TLS.ServerName
				if peers := r.TLS.PeerCertificates; len(peers) > 0 && slices.Equal(peers[0].Raw, leaf.Bytes) {
					got += "certificate"
				}
				if got != test.want {
					refuse(w, http.StatusUnauthorized, "", "got "+got)
				}
				return got != test.want
			})
			c, u := &cluster{Server: "https://" + s.proxy.Address, CertificateAuthorityData: s.authority()}, &user{}
			test.edit(s, c, u)
			config, err := kubeconfigOf(c, u).ClientConfig()
			require.NoError(t, err)
			limits := shortTimeouts
			limits.probeEvery = time.Hour
			client, err := newClient(config, "", limits)
			require.NoError(t, err)
			away := monitor(t, client)

			s.proxy.Stall()
			stalled := time.Now()
			poll.Until(t, "the outage is reported", away)
			assert.Less(t, time.Since(stalled), 30*time.Second, "client-go's own pings take 45 s")
		})
	}
}

func TestARemovedAuthProviderNamesItsSuccessor(t *testing.T) {
	s := newServer(t)
	for provider, successor := range map[string]string{"gcp": "gke-gcloud-auth-plugin", "azure": "kubelogin"} {
		user := &clientcmdapi.AuthInfo{AuthProvider: &clientcmdapi.AuthProviderConfig{Name: provider}}
		_, err := FromKubeconfig(kubeconfigOf(&clientcmdapi.Cluster{Server: s.URL}, user), nil)
		assert.ErrorContains(t, err, successor)
	}
}

func TestEveryProgramThatReadsAKubeconfigHasTheAuthProviders(t *testing.T) {
	t.Parallel()
	list := exec.Command("go", "list", "-f", `{{if eq .Name "main"}}{{.ImportPath}} {{join .Deps " "}}{{end}}`, "./cmd/...")
	list.Dir = "../../.."
	output, err := list.Output()
	require.NoError(t, err)
	readers := 0
	for line := range strings.Lines(string(output)) {
		packages := strings.Fields(line)
		if slices.Contains(packages, "k8s.io/client-go/tools/clientcmd") {
			readers++
			assert.True(t, slices.Contains(packages, "k8s.io/client-go/plugin/pkg/client/auth"), packages[0])
		}
	}
	assert.Positive(t, readers)
}
