package reporter

import (
	"context"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
)

func summary(c corev1.NodeCondition) string {
	return fmt.Sprintf("%s %s: %s", c.Status, c.Reason, c.Message)
}

func answer(code int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(code)
		fmt.Fprint(w, body)
	}
}

func TestEachAnswerHasItsCondition(t *testing.T) {
	const notReady, noAnswer = "False EndpointNotReady: the endpoint answered ", "False EndpointConnectionError: no answer from the endpoint: "
	endless := func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusBadGateway)
		for r.Context().Err() == nil {
			_, _ = io.WriteString(w, strings.Repeat("é", 1000))
		}
	}
	reset := func(w http.ResponseWriter, _ *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); assert.NoError(t, err) {
			assert.NoError(t, conn.(*net.TCPConn).SetLinger(0))
			conn.Close()
		}
	}
	for name, c := range map[string]struct {
		serve http.HandlerFunc
		want  string
	}{
		"200":             {answer(200, "unused"), "True EndpointOK: the endpoint answered 200"},
		"204":             {answer(204, ""), "True EndpointOK: the endpoint answered 204"},
		"a redirect":      {answer(302, ""), notReady + "302"},
		"503":             {answer(503, " warming\r\n\tup\x00\xff\n"), notReady + "503: warming up ?"},
		"an endless body": {endless, notReady + "502: " + strings.Repeat("é", 200)},
		"a reset":         {reset, noAnswer + "read: connection reset by peer"},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(c.serve)
			defer server.Close()
			assert.Equal(t, c.want, summary(probe(t.Context(), server.URL+"/?token=secret")))
		})
	}
	t.Run("silence", func(t *testing.T) {
		server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
		defer server.Close()
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		assert.Equal(t, noAnswer+"timed out", summary(probe(ctx, server.URL)))
	})
	t.Run("an unknown certificate", func(t *testing.T) {
		server := httptest.NewTLSServer(answer(200, ""))
		defer server.Close()
		assert.Contains(t, summary(probe(t.Context(), server.URL)), noAnswer+"tls: failed to verify certificate")
	})
}

func TestACauseHoldsNothingThatChangesBetweenChecks(t *testing.T) {
	for want, err := range map[string]error{
		"agent could not be resolved":                     &net.OpError{Err: &net.DNSError{Name: "agent", Err: "read udp 127.0.0.1:40123: refused"}},
		"its certificate has expired or is not yet valid": x509.CertificateInvalidError{Reason: x509.Expired, Detail: "current time 12:00:01"},
		"EOF": io.EOF,
	} {
		assert.Equal(t, want, cause(&url.Error{URL: "http://agent/?token=secret", Err: err}))
	}
}
