package fakegithub

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/crdlink/crdlink/internal/atomicfile"
)

const stateFormat = "crdlink.dev/fake-github/v1"

// state is what a restart keeps. Runners and jobs are in order of ID.
type state struct {
	Format  string    `json:"format"`
	LastID  int64     `json:"lastID"`
	Runners []*Runner `json:"runners,omitempty"`
	Jobs    []*Job    `json:"jobs,omitempty"`
	Groups  []Group   `json:"groups,omitempty"`
	// Grants are keyed by the token's digest, so that the file holds no secret.
	Grants map[string]grant `json:"grants,omitempty"`
	Hosts  map[string]Host  `json:"hosts,omitempty"`
}

func (s *state) nextID() int64 {
	s.LastID++
	return s.LastID
}

// openState reads path if it exists, and finds out at once whether it can be written.
func openState(path string) (state, error) {
	s := state{Grants: map[string]grant{}, Hosts: map[string]Host{}}
	if path == "" {
		return s, nil
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return s, fmt.Errorf("the state file %s is not a regular file; name another", path)
	}
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return s, fmt.Errorf("reading the state: %w", err)
	}
	if len(bytes.TrimSpace(text)) > 0 {
		err := json.Unmarshal(text, &s)
		if err != nil || s.Format != stateFormat || s.Grants == nil || s.Hosts == nil || slices.Contains(s.Runners, nil) || slices.Contains(s.Jobs, nil) {
			return s, fmt.Errorf("%s is not a state file of format %s; name another file, or delete this one to start afresh", path, stateFormat)
		}
	}
	s.Format = stateFormat
	return s, s.save(path)
}

func (s *state) save(path string) error {
	if path == "" {
		return nil
	}
	text, err := json.Marshal(s)
	if err == nil {
		err = atomicfile.Write(path, bytes.NewReader(text))
	}
	if err != nil {
		return fmt.Errorf("saving the state in %s: %w", path, err)
	}
	return nil
}

// copies returns the items that keep accepts, as values that a caller may hold without the lock.
func copies[T any](items []*T, keep func(*T) bool) []T {
	kept := []T{}
	for _, item := range items {
		if keep(item) {
			kept = append(kept, *item)
		}
	}
	return kept
}

// first returns the first item that matches, or nil.
func first[T any](items []*T, matches func(*T) bool) *T {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return items[i]
	}
	return nil
}
