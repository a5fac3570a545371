package host

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/link/host/process"
	"github.com/crdlink/crdlink/internal/link/readiness"
)

// maxComparedBytes is the size above which a file is not read, and any write to it counts as an edit.
const maxComparedBytes = 1 << 20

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
	sums map[string][sha256.Size]byte
}

func newBuilder(spec Spec, options Options) *builder {
	return &builder{spec: spec, options: options, wanted: cluster.NewSignal(), sums: map[string][sha256.Size]byte{}}
}

func (b *builder) build(ctx context.Context) error {
	if b.spec.Build.IsZero() {
		return nil
	}
	b.options.Log("Building: " + b.spec.Build.String())
	began := time.Now()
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
	b.options.Log("Built in " + time.Since(began).Round(10*time.Millisecond).String())
	return nil
}

func (b *builder) readDeps(ctx context.Context) {
	if b.spec.Build.IsZero() {
		return
	}
	for _, dep := range b.spec.Deps {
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
	if b.spec.Build.IsZero() {
		return true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, path := range paths {
		before, known := b.sums[path]
		info, err := os.Stat(path)
		var content []byte
		if err == nil && info.Mode().IsRegular() && info.Size() <= maxComparedBytes {
			content, _ = os.ReadFile(path)
		}
		if content == nil {
			delete(b.sums, path)
			changed = true
			continue
		}
		b.sums[path] = sha256.Sum256(content)
		changed = changed || !known || b.sums[path] != before
	}
	return changed
}
