package kubelet

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
	"github.com/crdlink/crdlink/controllers/stages/internal/respond"
	"github.com/crdlink/crdlink/controllers/stages/internal/usage"
)

// Server answers the API server's requests to a kubelet.
type Server struct {
	History *History
	// Meter also has the rules that are in force.
	Meter *usage.Meter
	// Process, if set, gives the address of one on this machine that answers for a port of a pod.
	Process func(ctx context.Context, namespace string, podLabels map[string]string) (address func(port int32) string)
	// Pod reads a pod from the API server.
	Pod func(ctx context.Context, namespace, name string) (*objects.Object, error)
}

// Serve answers over TLS, to clients with a certificate from clientCAs only, until ctx ends.
func Serve(ctx context.Context, handler http.Handler, listener net.Listener, certificate tls.Certificate, clientCAs *x509.CertPool) error {
	server := &http.Server{
		Handler:           handler,
		BaseContext:       func(net.Listener) context.Context { return ctx },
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

// Routes returns those of a kubelet.
func (s Server) Routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", s.logs)
	for _, path := range []string{"/healthz", "/readyz", "/livez"} {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") })
	}
	mux.HandleFunc("/portForward/{namespace}/{pod}", s.portForward)
	mux.HandleFunc("/portForward/{namespace}/{pod}/{uid}", s.portForward)
	mux.HandleFunc("/", s.Meter.ServeMetric)
	mux.HandleFunc("GET /discovery/prometheus", s.Meter.ServeDiscovery)
	for _, path := range []string{"/exec/", "/attach/"} {
		mux.HandleFunc(path, refuseStream)
	}
	mux.HandleFunc("/logs/", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "this node is simulated and has no logs of its own", http.StatusMethodNotAllowed)
	})
	return mux
}

func refuseStream(w http.ResponseWriter, _ *http.Request) {
	refuse(w, "this pod is simulated: it runs no container to exec in or attach to")
}

func refuse(w http.ResponseWriter, message string) {
	respond.Status(w, apierrors.NewBadRequest(message))
}
