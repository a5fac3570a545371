package stages

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/crdlink/crdlink/controllers/stages/internal/language"
	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
)

// A real API server cannot be made to lose an object at the right moment, so a scripted one stands in here.
func TestDeleteNamesTheUIDAndAcceptsNotFound(t *testing.T) {
	bodies := make(chan []byte, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- body
		w.WriteHeader(http.StatusNotFound)
	}))
	defer server.Close()
	client := objects.Client{REST: kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL}).CoreV1().RESTClient()}
	s := &scheduler{controller: &controller{client: client}, resource: objects.Pods}
	pod, err := objects.Decode([]byte(`{"metadata": {"name": "a", "namespace": "b", "uid": "u"}}`))
	require.NoError(t, err)

	_, err = s.runAction(t.Context(), language.Action{Delete: true}, pod, false)
	require.NoError(t, err)
	var options metav1.DeleteOptions
	require.NoError(t, json.Unmarshal(<-bodies, &options))
	assert.Equal(t, metav1.DeleteOptions{GracePeriodSeconds: new(int64), Preconditions: metav1.NewUIDPreconditions("u")}, options)
}
