package testenv

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Webhook validates the objects of a world's group. At first it hangs up on every call, as one that is still starting.
type Webhook struct {
	// Configuration is its ValidatingWebhookConfiguration.
	Configuration string
	answer        atomic.Pointer[admissionv1.AdmissionResponse]
}

// NewWebhook starts a webhook on loopback, without telling the cluster.
func (w *World) NewWebhook() *Webhook {
	hook := &Webhook{}
	server := httptest.NewUnstartedServer(hook)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	w.T.Cleanup(server.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	hook.Configuration = fmt.Sprintf(`apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: example.test}
webhooks:
  - name: check.example.test
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {url: %q, caBundle: %s}
    rules: [{apiGroups: [example.test], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: ["*"]}]
`, server.URL, base64.StdEncoding.EncodeToString(authority))
	return hook
}

// Webhook starts a webhook and registers it.
func (w *World) Webhook() *Webhook {
	hook := w.NewWebhook()
	w.Apply(hook.Configuration)
	return hook
}

// Allow makes the webhook admit everything.
func (h *Webhook) Allow() { h.answer.Store(&admissionv1.AdmissionResponse{Allowed: true}) }

// Deny makes the webhook refuse everything.
func (h *Webhook) Deny(message string) {
	h.answer.Store(&admissionv1.AdmissionResponse{Result: &metav1.Status{Message: message}})
}

func (h *Webhook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	answer := h.answer.Load()
	if answer == nil || json.NewDecoder(r.Body).Decode(&review) != nil {
		panic(http.ErrAbortHandler)
	}
	review.Response = answer.DeepCopy()
	review.Response.UID = review.Request.UID
	_ = json.NewEncoder(w).Encode(review) // the API server reports a broken answer
}
