package serve

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdlink/crdlink/internal/link/inventory"
	"github.com/crdlink/crdlink/internal/link/row"
	"github.com/crdlink/crdlink/internal/tilt"
	"github.com/crdlink/crdlink/internal/tilt/api"
	"github.com/crdlink/crdlink/internal/tilt/cleanup"
)

// record is what a later helper must know of a row. It is a file in the session's folder, and so holds no object, which might be a Secret.
type record struct {
	// Hash is that of the spec that runs. It differs from the client's while a manual row holds an edit back.
	Hash      string              `json:"hash"`
	Client    Request             `json:"client"`
	AppliedAt time.Time           `json:"appliedAt"`
	Declared  inventory.Inventory `json:"declared"`
	// Progress lets the row carry on without applying again.
	Progress row.Progress `json:"progress,omitempty"`
}

func recordPath(session tilt.Session, rowID string) string {
	return session.Path("row-" + rowID + ".json")
}

func (r *record) save(session tilt.Session) error {
	encoded, err := json.Marshal(r)
	if err != nil {
		return err
	}
	path := recordPath(session, api.RowID(r.Declared.Owner.Row))
	if err := os.WriteFile(path+".new", encoded, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func (r *record) remove(session tilt.Session) {
	_ = os.Remove(recordPath(session, api.RowID(r.Declared.Owner.Row))) // a later helper would only clean up again
}

func loadRecords(session tilt.Session) (records []*record) {
	paths, _ := filepath.Glob(recordPath(session, "*"))
	for _, path := range paths {
		var r record
		if encoded, err := os.ReadFile(path); err == nil && json.Unmarshal(encoded, &r) == nil {
			records = append(records, &r)
		}
	}
	return records
}

// ServedRows reads the rows' records, so it works in any process of the session.
func ServedRows(session tilt.Session) cleanup.Served {
	return func() (rows []inventory.Inventory) {
		for _, r := range loadRecords(session) {
			rows = append(rows, r.Declared)
		}
		return rows
	}
}

// heldSpecName is that of a copy of a spec which the Tiltfile no longer has, but which a manual row still runs.
func heldSpecName(hash string) string { return "crdlink-held-" + hash }

func saveHeldSpec(ctx context.Context, a *api.Client, from beginning) error {
	held := api.ConfigMap{TypeMeta: api.TypeOf(api.ConfigMaps), Metadata: metav1.ObjectMeta{Name: heldSpecName(from.hash)}, Data: from.spec.Data}
	if err := a.Create(ctx, api.ConfigMaps, "", held); err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("keeping the spec from before the edit: %w", err)
	}
	return nil
}
