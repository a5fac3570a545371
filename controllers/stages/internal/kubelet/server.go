package kubelet

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
)

// Server answers the API server's requests to a kubelet.
type Server struct {
	History *History
	// Rules name the files that some containers have for logs. The others have their History entries.
	Rules []LogRule
	// Pod reads a pod from the API server.
	Pod func(ctx context.Context, namespace, name string) (*objects.Object, error)
}

// Serve answers over TLS, to clients with a certificate from clientCAs only, until ctx ends.
func (s Server) Serve(ctx context.Context, listener net.Listener, certificate tls.Certificate, clientCAs *x509.CertPool) error {
	server := &http.Server{
		Handler:           s.routes(),
		ReadHeaderTimeout: 30 * time.Second,
		ErrorLog:          slog.NewLogLogger(logr.ToSlogHandler(logr.FromContextOrDiscard(ctx)), slog.LevelInfo),
		TLSConfig: &tls.Config{
			MinVersion:   tls.VersionTLS12,
			Certificates: []tls.Certificate{certificate},
			ClientAuth:   tls.RequireAndVerifyClientCert,
			ClientCAs:    clientCAs,
		},
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.ServeTLS(listener, "", ""); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (s Server) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", s.logs)
	for _, path := range []string{"/healthz", "/readyz", "/livez"} {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") })
	}
	for _, path := range []string{"/exec/", "/attach/", "/portForward/"} {
		mux.HandleFunc(path, refuseStream)
	}
	mux.HandleFunc("/logs/", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "this node is simulated and has no logs of its own", http.StatusMethodNotAllowed)
	})
	return mux
}

// refuseStream answers with a Status, the only form whose message the API server passes on to kubectl.
func refuseStream(w http.ResponseWriter, _ *http.Request) {
	status := apierrors.NewBadRequest("this pod is simulated: it runs no container to exec in, attach to or forward a port to").Status()
	status.APIVersion, status.Kind = "v1", "Status"
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(int(status.Code))
	_ = json.NewEncoder(w).Encode(status)
}
