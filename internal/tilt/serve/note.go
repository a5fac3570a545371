package serve

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/crdlink/crdlink/internal/tilt"
	"github.com/crdlink/crdlink/internal/tilt/api"
	"github.com/crdlink/crdlink/internal/tilt/load"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdlink/crdlink/internal/link/row"
)

// A probe can make a row pending, but only a failed command makes it red. So the helper leaves a
// note and triggers its own row, whose command reads the note and fails; the helper lives on. When the
// cause has passed it triggers again. That command succeeds, and Tilt starts a new helper, which
// learns from a second note not to apply again.
type note struct {
	// Hash is that of the spec for which the note holds.
	Hash   string       `json:"hash"`
	Cause  string       `json:"cause,omitempty"`
	Resume row.Progress `json:"resume,omitempty"`
}

func startedName(row string) string { return "crdlink-started-" + api.RowID(row) }
func causeName(row string) string   { return "crdlink-cause-" + api.RowID(row) }
func resumeName(row string) string  { return "crdlink-resume-" + api.RowID(row) }

func leaveNote(ctx context.Context, a *api.Client, name string, n note) error {
	text, err := json.Marshal(n)
	if err == nil {
		err = a.Remove(ctx, api.ConfigMaps, name)
	}
	if err != nil {
		return err
	}
	return a.Create(ctx, api.ConfigMaps, "", api.ConfigMap{TypeMeta: api.TypeOf(api.ConfigMaps), Metadata: metav1.ObjectMeta{Name: name}, Data: map[string]string{"note": string(text)}})
}

func readNote(ctx context.Context, a *api.Client, name string) (note, error) {
	var stored api.ConfigMap
	var n note
	err := a.Get(ctx, api.ConfigMaps, "", name, &stored)
	if err == nil {
		err = json.Unmarshal([]byte(stored.Data["note"]), &n)
	}
	return n, err
}

// takeNote removes a note and returns it. It is empty if there was none for this hash.
func takeNote(ctx context.Context, a *api.Client, name, hash string) (note, error) {
	n, err := readNote(ctx, a, name)
	if apierrors.IsNotFound(err) {
		return note{}, nil
	}
	if err != nil {
		return note{}, fmt.Errorf("reading the row's note from Tilt: %w", err)
	}
	if n.Hash != hash {
		n = note{}
	}
	return n, a.Remove(ctx, api.ConfigMaps, name)
}

// turnRed returns once the row's command has taken the note.
func turnRed(ctx context.Context, a *api.Client, row string, n note) error {
	if err := leaveNote(ctx, a, causeName(row), n); err != nil {
		return err
	}
	if err := a.Trigger(ctx, row); err != nil {
		return errors.Join(err, a.Remove(ctx, api.ConfigMaps, causeName(row)))
	}
	return api.Await(ctx, a, api.ConfigMaps, causeName(row), func(_ api.ConfigMap, exists bool) bool { return !exists })
}

// clearRed has Tilt replace this helper.
func clearRed(ctx context.Context, a *api.Client, row string, n note) error {
	if err := leaveNote(ctx, a, resumeName(row), n); err != nil {
		return err
	}
	return a.Trigger(ctx, row)
}

// Start is a row's command. It fails with the cause that the row's helper left for it, if
// any. Otherwise it tells the next helper which spec to run.
func Start(ctx context.Context, session tilt.Session, name, hash string) error {
	a, err := api.Connect(ctx, session)
	if err != nil {
		return err
	}
	n, err := takeNote(ctx, a, causeName(name), hash)
	switch {
	case err != nil:
		return err
	case n.Cause != "":
		return errors.New(n.Cause)
	}
	return leaveNote(ctx, a, startedName(name), note{Hash: hash})
}

// startedDeclaration returns the one that the row's command last started.
func startedDeclaration(ctx context.Context, a *api.Client, row string) (load.Declaration, error) {
	var stored api.ConfigMap
	started, err := readNote(ctx, a, startedName(row))
	if err == nil {
		err = a.Get(ctx, api.ConfigMaps, "", load.SpecName(started.Hash), &stored)
	}
	if err != nil {
		return load.Declaration{}, fmt.Errorf("reading the row from Tilt: %w", err)
	}
	return load.DecodeDeclaration(stored, started.Hash)
}
