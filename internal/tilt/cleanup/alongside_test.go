package cleanup

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/link/inventory"
	"github.com/crdlink/crdlink/internal/tilt/api"
)

func rowNamed(name string) inventory.Inventory {
	return inventory.Declare(inventory.Owner{Project: "Tiltfile", Row: name, Namespace: "default"}, nil)
}

func commandFor(t *testing.T, row, status string) string {
	leaver, err := json.Marshal(rowNamed(row))
	require.NoError(t, err)
	return fmt.Sprintf(`{"metadata": {"name": %q, "annotations": {%q: %q}}, "status": %s}`, row, leaverAnnotation, leaver, status)
}

func TestADisabledRowIsLeavingBeforeItsCommandExists(t *testing.T) {
	commands := []string{commandFor(t, "both", "{}"), commandFor(t, "running", "{}"), commandFor(t, "done", `{"terminated": {}}`)}
	// It stands in for a Tilt in which every row is disabled.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if strings.HasSuffix(r.URL.Path, "/"+api.Commands.Plural) {
			_, _ = fmt.Fprintf(w, `{"items": [%s]}`, strings.Join(commands, ","))
			return
		}
		_, _ = fmt.Fprint(w, `{"data": {"isDisabled": "true"}}`)
	}))
	defer server.Close()
	client, err := cluster.New(&rest.Config{Host: server.URL}, "")
	require.NoError(t, err)

	served := func() []inventory.Inventory { return []inventory.Inventory{rowNamed("late"), rowNamed("both")} }
	found, err := leavers(t.Context(), &api.Client{Client: client}, served)
	require.NoError(t, err)
	var names []string
	for _, row := range found {
		names = append(names, row.Owner.Row)
	}
	assert.Equal(t, []string{"late", "both", "running"}, names)
}
