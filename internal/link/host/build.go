package host

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/link/host/process"
	"github.com/crdlink/crdlink/internal/link/readiness"
)

// clockResolution covers a file system's clock, which lags behind ours.
const clockResolution = 20 * time.Millisecond

type buildState struct {
	due, running bool
	// ran is set once a build has started.
	ran bool
	err error
	// edited is set while there are edits that no build has seen, and builtEdits while no process has.
	edited, builtEdits bool
}

func (s buildState) succeeded() bool { return !s.due && !s.running && s.err == nil }

func (s buildState) status() Status {
	if s.due || s.running {
		return Status{Subject: "build", Verdict: readiness.Waiting, Message: "running", Transient: true, Starting: true, Build: true}
	}
	return Status{Subject: "build", Verdict: readiness.Failed, Message: s.err.Error(), Build: true}
}

// Rebuild runs the build, if there is one, and then starts the processes again.
func (g *Group) Rebuild() { g.update(func() { g.build.due = true }) }

// NoteWrites takes note of files under Deps that were written, and reports whether that was an edit.
func (g *Group) NoteWrites(paths []string) bool {
	if !g.builder.anyChanged(paths) {
		return false
	}
	g.update(func() { g.build.edited = true })
	return true
}

// afterCrash runs the build that BuildOnCrash has left out.
func (g *Group) afterCrash() {
	g.update(func() { g.build.due = g.build.due || !g.build.ran && !g.spec.Build.IsZero() })
}

func (g *Group) runBuilds(ctx context.Context) {
	if !g.options.BuildOnCrash {
		g.builder.readDeps(ctx)
	}
	for g.builder.wanted.Wait(ctx) {
		due := false
		g.update(func() {
			due = g.build.due
			if due {
				g.build = buildState{running: true, ran: true, builtEdits: g.build.builtEdits || g.build.edited}
			}
		})
		if !due {
			continue
		}
		err := g.builder.build(ctx)
		g.update(func() {
			g.build.running = false
			g.build.err = err
			g.startDue = g.startDue || err == nil
		})
	}
}

// builder runs the build command, and knows the files that it reads.
type builder struct {
	spec    Spec
	options Options
	wanted  cluster.Signal

	mu sync.Mutex
	// sums tells an edit from a generator that writes the same file in each build, which would start the next.
	sums map[string]string
	// began and ended are those of the last build.
	began, ended time.Time
}

func newBuilder(spec Spec, options Options) *builder {
	return &builder{spec: spec, options: options, wanted: cluster.NewSignal(), sums: map[string]string{}}
}

func (b *builder) build(ctx context.Context) error {
	if b.spec.Build.IsZero() {
		return nil
	}
	b.options.Log("Building: " + b.spec.Build.String())
	b.note(&b.began)
	defer b.note(&b.ended)
	var tail process.Tail
	running, err := process.Start(process.Command{
		Args: b.spec.Build.followedBy(nil), Dir: b.spec.Dir, Env: append(os.Environ(), "KUBECONFIG="+b.options.Kubeconfig),
		Output: func(line string) {
			tail.Add(line)
			b.options.Output(line)
		},
	})
	if err != nil {
		return err
	}
	select {
	case <-running.Exited():
	case <-ctx.Done():
	}
	if err := running.Stop(time.Second); err != nil {
		return fmt.Errorf("%w; %s", err, &tail)
	}
	b.options.Log("Built in " + time.Since(b.began).Round(10*time.Millisecond).String())
	return nil
}

// comparesContent is false for a program of our own, which restarts whenever it is written.
func (b *builder) comparesContent() bool { return b.spec.Processes[0].hasWorkload() }

func (b *builder) readDeps(ctx context.Context) {
	if !b.comparesContent() {
		return
	}
	for _, dep := range b.spec.Deps {
		if _, err := os.Lstat(dep); err != nil {
			b.options.Log("warning: deps: there is no " + dep + "; check the name")
		}
		// A file that cannot be read has no sum, and so counts as edited at its first write.
		_ = filepath.WalkDir(dep, func(path string, entry fs.DirEntry, _ error) error {
			if entry != nil && entry.Name() == ".git" {
				return fs.SkipDir
			}
			b.anyChanged([]string{path})
			return ctx.Err()
		})
	}
}

func (b *builder) anyChanged(paths []string) (changed bool) {
	if !b.comparesContent() {
		return true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, path := range paths {
		info, err := os.Stat(path)
		if err == nil && (!info.Mode().IsRegular() || b.isOutput(path, info)) {
			continue
		}
		// A folder that is moved away is reported alone.
		for known, sum := range b.sums {
			if err != nil && sum != "" && strings.HasPrefix(known, path+"/") {
				delete(b.sums, known)
				changed = true
			}
		}
		before, sum := b.sums[path], sumOf(path)
		b.sums[path] = sum
		changed = changed || sum != before
	}
	return changed
}

// isOutput holds for a program that run names, if the last build has written it.
func (b *builder) isOutput(path string, info fs.FileInfo) bool {
	written := info.ModTime()
	if info.Mode()&0o100 == 0 || b.began.IsZero() || written.Before(b.began.Add(-clockResolution)) || b.ended.After(b.began) && written.After(b.ended) {
		return false
	}
	return slices.ContainsFunc(b.spec.Processes, func(p Process) bool {
		return slices.ContainsFunc(p.Command.words(), func(word string) bool { return word == path || filepath.Join(b.spec.Dir, word) == path })
	})
}

// sumOf is empty for a file that is gone, as for one that has never been seen.
func sumOf(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	hash := sha256.New()
	_, _ = io.Copy(hash, file) // a part of it differs from the whole
	return string(hash.Sum(nil))
}

func (b *builder) note(moment *time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	*moment = time.Now()
}
