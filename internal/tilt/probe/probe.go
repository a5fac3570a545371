// Package probe tells Tilt whether a row is ready.
//
// Tilt starts a probe once a second at most. One that is already running, and ends at the moment of a change, is far quicker.
// So the probe is a shell that waits for a line from a named pipe. If the writer dies, it reads nothing, and fails.
package probe

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// Timeout is how long Tilt lets one probe run.
	Timeout = 2 * time.Minute
	// renewAfter keeps a probe from running into that.
	renewAfter = 100 * time.Second
	// confirmAfter is when a change is told again, in case Tilt had abandoned the probe that carried it.
	confirmAfter = 2 * time.Second
)

// script holds the pipe open for writing while it opens it for reading, which would otherwise wait for ever if Tilt and the
// helper were gone. The row's client starts along with the probe, and gets two seconds to open the pipe.
// Only the last character of an answer counts, since one can be withdrawn when it is half read.
const script = `exec 3<>"$0" <"$0"; exec 3>&-; tries=0
until read -r answer; do [ $((tries += 1)) -le 40 ] && sleep 0.05 || exit 1; done
case $answer in *1) exit 0;; esac; exit 1`

// Create makes the pipe at path, if there is none, and returns the command that reads it.
func Create(path string) ([]string, error) {
	if err := unix.Mkfifo(path, 0o600); err != nil && !errors.Is(err, os.ErrExist) {
		return nil, fmt.Errorf("making the pipe %s for Tilt's probe: %w", path, err)
	}
	return []string{"/bin/sh", "-c", script, path}, nil
}

// Writer answers the probes of one row. It starts as not ready.
type Writer struct {
	mu sync.Mutex
	// pipe is a bare descriptor, since an os.File would wait where a read has to find the pipe empty. It is -1 once closed.
	pipe   int
	ready  bool
	repeat *time.Timer
}

// Open holds probes from now on, until there is something to tell.
func Open(path string) (*Writer, error) {
	pipe, err := unix.Open(path, unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("opening the pipe %s of Tilt's probe: %w; restart Tilt", path, err)
	}
	w := &Writer{pipe: pipe}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.repeat = time.AfterFunc(renewAfter, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.answer(renewAfter)
	})
	return w, nil
}

// Set ends the running probe, if ready is news.
func (w *Writer) Set(ready bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if ready != w.ready {
		w.ready = ready
		w.answer(confirmAfter)
	}
}

// Repeat ends the running probe, whatever an earlier writer has told it.
func (w *Writer) Repeat() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.answer(confirmAfter)
}

// Close fails the running probe.
func (w *Writer) Close() {
	w.Set(false)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.repeat.Stop()
	_ = unix.Close(w.pipe)
	w.pipe = -1
}

func (w *Writer) answer(againAfter time.Duration) {
	if w.pipe < 0 {
		return
	}
	// An answer that no probe has taken is out of date.
	_, _ = unix.Read(w.pipe, make([]byte, 64))
	line := "0\n"
	if w.ready {
		line = "1\n"
	}
	_, _ = unix.Write(w.pipe, []byte(line)) // the pipe is empty, and open at both ends
	w.repeat.Reset(againAfter)
}
