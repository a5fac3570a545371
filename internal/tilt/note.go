package tilt

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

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

func startedName(row string) string { return "crdlink-started-" + rowID(row) }
func causeName(row string) string   { return "crdlink-cause-" + rowID(row) }
func resumeName(row string) string  { return "crdlink-resume-" + rowID(row) }

func (a *api) leaveNote(ctx context.Context, name string, n note) error {
	text, err := json.Marshal(n)
	if err == nil {
		err = a.remove(ctx, configMaps, name)
	}
	if err != nil {
		return err
	}
	return a.Create(ctx, configMaps, "", configMap{typeOf(configMaps), metav1.ObjectMeta{Name: name}, map[string]string{"note": string(text)}})
}

func (a *api) readNote(ctx context.Context, name string) (note, error) {
	var stored configMap
	var n note
	err := a.Get(ctx, configMaps, "", name, &stored)
	if err == nil {
		err = json.Unmarshal([]byte(stored.Data["note"]), &n)
	}
	return n, err
}

// takeNote removes a note and returns it. It is empty if there was none for this hash.
func (a *api) takeNote(ctx context.Context, name, hash string) (note, error) {
	n, err := a.readNote(ctx, name)
	if apierrors.IsNotFound(err) {
		return note{}, nil
	}
	if err != nil {
		return note{}, fmt.Errorf("reading the row's note from Tilt: %w", err)
	}
	if n.Hash != hash {
		n = note{}
	}
	return n, a.remove(ctx, configMaps, name)
}

// turnRed returns once the row's command has taken the note.
func (a *api) turnRed(ctx context.Context, row string, n note) error {
	if err := a.leaveNote(ctx, causeName(row), n); err != nil {
		return err
	}
	if err := a.trigger(ctx, row); err != nil {
		return errors.Join(err, a.remove(ctx, configMaps, causeName(row)))
	}
	return await(ctx, a, configMaps, causeName(row), func(_ configMap, exists bool) bool { return !exists })
}

// clearRed has Tilt replace this helper.
func (a *api) clearRed(ctx context.Context, row string, n note) error {
	if err := a.leaveNote(ctx, resumeName(row), n); err != nil {
		return err
	}
	return a.trigger(ctx, row)
}

// Start is a row's command. It fails with the cause that the row's helper left for it, if
// any. Otherwise it tells the next helper which spec to run.
func Start(ctx context.Context, session Session, name, hash string) error {
	a, err := session.connect(ctx)
	if err != nil {
		return err
	}
	n, err := a.takeNote(ctx, causeName(name), hash)
	switch {
	case err != nil:
		return err
	case n.Cause != "":
		return errors.New(n.Cause)
	}
	return a.leaveNote(ctx, startedName(name), note{Hash: hash})
}
