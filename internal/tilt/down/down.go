// Package down tears rows down under `tilt down`.
package down

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/kube/printable"
	"github.com/crdlink/crdlink/internal/link/teardown"
	"github.com/crdlink/crdlink/internal/tilt"
	"github.com/crdlink/crdlink/internal/tilt/api"
	"github.com/crdlink/crdlink/internal/tilt/load"
)

// `tilt down` ignores local resources, deletes the objects of k8s_yaml without waiting, and then runs delete commands. So:
//
//  1. Each row that the load reaches is declared here, and gets a delete command.
//  2. If Tilt may be about to delete an operator, custom resources are drained during the load, at the last row's call.
//  3. Tilt runs the command of each row that is to go, which marks it, and then one that deletes all marked rows together.

// downState is what those commands hand on to each other, in a file of this Tilt's folder.
type downState struct {
	Session          tilt.Session
	DeleteNamespaces bool
	Forecast         forecast
	Rows             []downRow
	// Drained is set once the early drain has been tried.
	Drained bool
	// Failure is that of a drain. It keeps the operators from being deleted.
	Failure string
}

// downRow is a row that the real load has declared.
type downRow struct {
	Outline load.Outline
	Needs   []string
	// Drained is set if it took part in the early drain, and Marked once Tilt has run its delete command.
	Drained, Marked bool
}

// downReply tells the extension what to do for a row under `tilt down`.
type downReply struct {
	Warning string `json:"warning,omitempty"`
	// Drain asks for a call of DrainEarly, and Failure is its result.
	Drain   bool   `json:"drain,omitempty"`
	Failure string `json:"failure,omitempty"`
	// Cmd is the row's delete command, and Finish the one that ends the teardown.
	Cmd    []string `json:"cmd,omitempty"`
	Finish []string `json:"finish,omitempty"`
}

func downStatePath(folder string) string { return filepath.Join(folder, "down.json") }

func readDownState(folder string) (*downState, error) {
	var state downState
	text, err := os.ReadFile(downStatePath(folder))
	if err != nil {
		return nil, err
	}
	return &state, json.Unmarshal(text, &state)
}

func (s *downState) save() error {
	text, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return os.WriteFile(downStatePath(s.Session.Folder), text, 0o600)
}

// Declare records a row that the load of `tilt down` has reached, and answers with its delete command.
func Declare(ctx context.Context, in io.Reader, out io.Writer) error {
	return load.Answer(in, out, func(c load.Call) (downReply, error) {
		self, err := os.Executable()
		if err != nil {
			return downReply{}, err
		}
		declared, err := parseDownRow(c.Arguments)
		if err != nil {
			return downReply{}, err
		}
		r := downReply{Cmd: []string{self, "tilt", "down-row", "--", c.Tilt.Folder, c.Row}}
		state, err := readDownState(c.Tilt.Folder)
		if errors.Is(err, fs.ErrNotExist) {
			state = &downState{Session: c.Tilt.Session(), DeleteNamespaces: tilt.ParseCommandLine(c.Tilt.Argv).DeleteNamespaces}
			state.Forecast, r.Warning = foresee(ctx, c.Tilt)
			r.Finish = []string{self, "tilt", "down", c.Tilt.Folder}
			err = state.Forecast.refuseCascades(ctx, state.Session, state.DeleteNamespaces)
		}
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return downReply{}, err
		}
		state.Rows = append(state.Rows, declared)
		r.Warning = cmp.Or(r.Warning, state.Forecast.unseenOrder(declared))
		r.Drain = state.drainIsDue()
		return r, state.save()
	})
}

func parseDownRow(arguments map[string]json.RawMessage) (downRow, error) {
	var declared downRow
	if json.Unmarshal(arguments["needs"], &declared.Needs) != nil {
		return declared, errors.New("resource_deps: expected a string or a list of strings")
	}
	var text string
	if err := json.Unmarshal(arguments["outline"], &text); err != nil {
		return declared, err
	}
	return declared, json.Unmarshal([]byte(text), &declared.Outline)
}

func (s *downState) drainIsDue() bool {
	if s.Forecast.AtEachCall {
		return s.mayNeedNativeOperator(s.Rows[len(s.Rows)-1])
	}
	undeclared := func(id string) bool {
		return !slices.ContainsFunc(s.Rows, func(declared downRow) bool { return api.RowID(declared.Outline.Row) == id })
	}
	return !s.Drained && len(s.Forecast.DrainAfter) > 0 && !slices.ContainsFunc(s.Forecast.DrainAfter, undeclared)
}

// mayNeedNativeOperator reports whether a row has a custom resource whose operator is not known to come with a row's CRD.
func (s *downState) mayNeedNativeOperator(declared downRow) bool {
	return slices.ContainsFunc(manifest.Custom(declared.Outline.Refs), func(ref manifest.Ref) bool {
		providers := s.providers([]manifest.Ref{ref})
		return !slices.ContainsFunc(s.Rows, func(other downRow) bool {
			return slices.Contains(providers, other.Outline.Row) && runsAnOperator(other.Outline)
		})
	})
}

func runsAnOperator(o load.Outline) bool {
	return o.HostOperated || slices.ContainsFunc(o.Refs, func(ref manifest.Ref) bool { return ref.Group == "apps" })
}

// DrainEarly deletes custom resources while every operator still runs. It leaves a failure for DrainResult to tell.
func DrainEarly(ctx context.Context, in io.Reader, out io.Writer) error {
	c, err := load.ReadCall(in)
	if err != nil {
		return err
	}
	state, err := readDownState(c.Tilt.Folder)
	if err != nil {
		return err
	}
	state.Drained = true
	for i, declared := range state.Rows {
		state.Rows[i].Drained = state.Forecast.enables(declared.Outline.Row) && (!state.Forecast.AtEachCall || state.mayNeedNativeOperator(declared))
	}
	if err := state.tearDown(ctx, teardown.Drain, isDrained, true, out); err != nil {
		state.Failure = printable.Text(err.Error())
	}
	return state.save()
}

// DrainResult answers with the failure of DrainEarly, so that it can be the Tiltfile's last words.
func DrainResult(in io.Reader, out io.Writer) error {
	return load.Answer(in, out, func(c load.Call) (downReply, error) {
		state, err := readDownState(c.Tilt.Folder)
		if err != nil {
			return downReply{}, err
		}
		return downReply{Failure: state.Failure}, nil
	})
}

// MarkRow is a row's delete command. Without an early drain it drains the row now, since the next command may delete its operator.
func MarkRow(ctx context.Context, folder, name string, out io.Writer) error {
	state, err := readDownState(folder)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(state.Rows, func(declared downRow) bool { return declared.Outline.Row == name })
	if i < 0 {
		return fmt.Errorf("the Tiltfile declared no row %q", name)
	}
	state.Rows[i].Marked = true
	if !state.Rows[i].Drained && !state.Forecast.OnlyRows && state.Failure == "" {
		if err := state.tearDown(ctx, teardown.Drain, isMarked, false, out); err != nil {
			state.Failure = printable.Text(err.Error())
		}
	}
	return state.save()
}

// Finish is the delete command that follows those of all rows.
func Finish(ctx context.Context, folder string, out io.Writer) error {
	state, err := readDownState(folder)
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	if state.Failure != "" {
		return errors.New(state.Failure)
	}
	return state.tearDown(ctx, teardown.Delete, isMarked, false, out)
}

func isDrained(declared downRow) bool { return declared.Drained }

func isMarked(declared downRow) bool { return declared.Marked }
