package serve

import (
	"encoding/json"
	"os"
	"path/filepath"
	"time"

	"github.com/crdlink/crdlink/internal/link/inventory"
	"github.com/crdlink/crdlink/internal/tilt"
	"github.com/crdlink/crdlink/internal/tilt/api"
)

// record is what a later helper must know of a row whose client has gone as well. It is a file in the session's folder,
// and so holds no object, which might be a Secret.
type record struct {
	// Hash is that of the spec that was applied, and ClientHash that of the latest client.
	Hash       string              `json:"hash"`
	ClientHash string              `json:"clientHash"`
	AppliedAt  time.Time           `json:"appliedAt"`
	Declared   inventory.Inventory `json:"declared"`
}

func recordPath(session tilt.Session, rowID string) string {
	return session.Path("row-" + rowID + ".json")
}

func (r *record) save(session tilt.Session) error {
	encoded, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return os.WriteFile(recordPath(session, api.RowID(r.Declared.Owner.Row)), encoded, 0o600)
}

func (r *record) remove(session tilt.Session) {
	_ = os.Remove(recordPath(session, api.RowID(r.Declared.Owner.Row))) // a later helper would only clean up again
}

// loadRecords passes over one that was half written, whose row had not begun to apply.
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
