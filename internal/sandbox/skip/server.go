package skip

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/go-logr/logr"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	warnPath = "/warn"
	// maxReviewBytes is well above two objects of the largest size that the API server takes.
	maxReviewBytes = 64 << 20
)

// Serve answers the calls of warning copies and the requests for APIServices, until ctx ends or the listener fails.
func (c *Controller) Serve(ctx context.Context) error {
	mux := http.NewServeMux()
	mux.HandleFunc("POST "+warnPath+"/{webhook}/{service...}", admitWithWarning)
	mux.HandleFunc("POST "+probePath, denyProbe)
	mux.HandleFunc("GET /apis/{group}/{version}", c.listNoResources)
	mux.HandleFunc("/", notFound)
	server := &http.Server{
		Handler:           mux,
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          slog.NewLogLogger(logr.ToSlogHandler(c.opts.Log), slog.LevelInfo),
	}
	defer server.Close()
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	// The API server expects an APIService's certificate to name its Service.
	return server.Serve(tls.NewListener(c.opts.Listener, &tls.Config{
		MinVersion: tls.VersionTLS13,
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			certificate, err := c.opts.Certificate(hello.ServerName)
			return &certificate, err
		},
	}))
}

func admitWithWarning(w http.ResponseWriter, r *http.Request) {
	// The text names nothing of the request, so a client that prints each distinct warning once prints this once.
	warning := fmt.Sprintf("webhook %s %s", r.PathValue("webhook"), note(r.PathValue("service")))
	answerReview(w, r, admissionv1.AdmissionResponse{Allowed: true, Warnings: []string{warning}})
}

func denyProbe(w http.ResponseWriter, r *http.Request) {
	answerReview(w, r, admissionv1.AdmissionResponse{Result: &metav1.Status{Message: probeAnswer}})
}

func answerReview(w http.ResponseWriter, r *http.Request, response admissionv1.AdmissionResponse) {
	var review struct {
		Request struct{ UID types.UID }
	}
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxReviewBytes)).Decode(&review); err != nil {
		http.Error(w, "this is not an AdmissionReview: "+err.Error(), http.StatusBadRequest)
		return
	}
	response.UID = review.Request.UID
	respond(w, http.StatusOK, admissionv1.AdmissionReview{
		TypeMeta: metav1.TypeMeta{APIVersion: admissionv1.SchemeGroupVersion.String(), Kind: "AdmissionReview"},
		Response: &response,
	})
}

func (c *Controller) listNoResources(w http.ResponseWriter, r *http.Request) {
	// APIServices may share a Service, and none is to be available before it has its own note.
	if !c.answered.has(objectKey{apiServices, r.PathValue("version") + "." + r.PathValue("group")}) {
		notFound(w, r)
		return
	}
	respondForAPIService(w, http.StatusOK, metav1.APIResourceList{
		TypeMeta:     metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"},
		GroupVersion: r.PathValue("group") + "/" + r.PathValue("version"),
		APIResources: []metav1.APIResource{},
	})
}

func notFound(w http.ResponseWriter, _ *http.Request) {
	respondForAPIService(w, http.StatusNotFound, metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure,
		Reason:   metav1.StatusReasonNotFound,
		Code:     http.StatusNotFound,
		Message:  "this API serves no resources: its APIService was skipped because its pods are simulated",
	})
}

// respondForAPIService ends the connection, so that the router decides anew about the next request.
func respondForAPIService(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Connection", "close")
	respond(w, code, body)
}

func respond(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // the API server reports a broken answer
}
