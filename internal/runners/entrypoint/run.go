package entrypoint

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

const registrationAttempts = 10

type runner struct {
	Settings
	out io.Writer
	log *log.Logger
}

// Run registers the runner and supervises it until it ends. The end of ctx asks it to stop, which is no error.
// out must be safe for concurrent use.
func Run(ctx context.Context, s Settings, out io.Writer) error {
	r := runner{s, out, log.New(out, "runner-entrypoint: ", 0)}
	// The Docker sidecar outlives the runner for as long as this file exists.
	defer os.Remove(filepath.Join(s.home, ".runner"))
	for _, step := range []func(context.Context) error{r.install, r.register, r.waitForDocker} {
		if err := step(ctx); ctx.Err() != nil {
			r.log.Print("stopped before the listener started")
			return nil
		} else if err != nil {
			return err
		}
	}
	return r.supervise(ctx)
}

// install copies the runner to the volume that it shares with Docker, whose containers mount parts of it.
func (r runner) install(ctx context.Context) error {
	if !pause(ctx, r.startupDelay) {
		return ctx.Err()
	}
	if err := os.MkdirAll(r.home, 0o755); err != nil {
		return fmt.Errorf("making the runner's folder; mount a writable volume there: %w", err)
	}
	if output, err := r.command(ctx, "cp", "-R", "-P", "--", r.assets+"/.", r.home).CombinedOutput(); err != nil {
		return fmt.Errorf("copying the runner from %s to %s: %w: %s", r.assets, r.home, err, bytes.TrimSpace(output))
	}
	return nil
}

func (r runner) register(ctx context.Context) error {
	for attempt := 1; ; attempt++ {
		output, err := r.command(ctx, "./config.sh", r.configArguments()...).CombinedOutput()
		_, _ = r.out.Write(bytes.ReplaceAll(output, []byte(r.token), []byte("***")))
		if err == nil {
			return nil
		}
		if attempt == registrationAttempts || !pause(ctx, r.retryPause) {
			return fmt.Errorf("registering %s with %s failed %d times; see the lines above, and check that GitHub can be reached: %w", r.name, r.url, attempt, err)
		}
		r.log.Printf("registration failed (%v); trying again", err)
	}
}

func (r runner) waitForDocker(ctx context.Context) error {
	if !r.awaitDocker {
		return nil
	}
	r.log.Print("waiting for Docker")
	ctx, cancel := context.WithTimeout(ctx, max(r.dockerWait, time.Second))
	defer cancel()
	for {
		output, err := r.command(ctx, "docker", "ps").CombinedOutput()
		if err == nil {
			return nil
		}
		if !pause(ctx, r.retryPause) {
			return fmt.Errorf("no answer from Docker within %s; see the docker container's log, or set dockerEnabled: false: %w: %s", r.dockerWait, err, bytes.TrimSpace(output))
		}
	}
}

// command runs without the token in its environment, and in a process group that is killed when ctx ends.
func (r runner) command(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir = r.home
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Env = slices.DeleteFunc(cmd.Environ(), func(entry string) bool { return strings.HasPrefix(entry, tokenVariable+"=") })
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	// A daemon that a job left behind may keep the output open for ever.
	cmd.WaitDelay = time.Second
	return cmd
}

// pause reports false if ctx ended first.
func pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
	return ctx.Err() == nil
}
