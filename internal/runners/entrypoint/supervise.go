package entrypoint

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"
)

// The listener's exit codes. Any other asks for a relaunch.
const (
	exitDone            = 0
	exitFatal           = 1
	exitSessionConflict = 5
)

const maxConsecutiveFailures = 10

func (r runner) supervise(ctx context.Context) error {
	for failures := 1; ; failures++ {
		started := time.Now()
		state, err := r.listen(ctx)
		switch {
		case err != nil:
			return err
		case state.ExitCode() == exitDone:
			return nil
		case state.ExitCode() == exitFatal:
			return errors.New("the listener met a fatal error; see the lines above")
		case state.ExitCode() == exitSessionConflict:
			return fmt.Errorf("the listener met a session conflict: another process is connected to GitHub as runner %s. Stop that one, or give this runner another name", r.name)
		case ctx.Err() != nil:
			return nil //nolint:nilerr // a stop that was asked for is no error
		case time.Since(started) >= r.healthyAfter:
			failures = 1
		case failures == maxConsecutiveFailures:
			return fmt.Errorf("the listener ended %d times in a row, last with %s; see the lines above", failures, state)
		}
		r.log.Printf("the listener ended with %s; starting it again in %s", state, r.relaunchPause)
		if !pause(ctx, r.relaunchPause) {
			return nil
		}
	}
}

// listen runs the listener once. If ctx ends, it lets a running job finish, then interrupts the listener, then kills it.
func (r runner) listen(ctx context.Context) (*os.ProcessState, error) {
	life, kill := context.WithCancel(context.WithoutCancel(ctx))
	defer kill()
	jobs := newJobTracker()
	cmd := r.command(life, "./bin/Runner.Listener", "run", "--startuptype", "service")
	cmd.Stdout = io.MultiWriter(jobs, r.out)
	cmd.Stderr = r.out
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("starting the listener: %w", err)
	}
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait() // the status is read from cmd
		close(ended)
	}()
	await := func(other <-chan struct{}, limit <-chan time.Time) (hasEnded bool) {
		select {
		case <-ended:
			return true
		case <-other:
		case <-limit:
		}
		return false
	}

	if await(ctx.Done(), nil) {
		return cmd.ProcessState, nil
	}
	r.log.Printf("asked to stop; a running job has %s to finish", r.jobGrace)
	if await(jobs.idle(), time.After(r.jobGrace)) {
		return cmd.ProcessState, nil
	}
	_ = cmd.Process.Signal(os.Interrupt) // it may have ended just now
	if await(nil, time.After(r.killAfter)) {
		return cmd.ProcessState, nil
	}
	kill()
	<-ended
	return nil, fmt.Errorf("the listener did not stop within %s, and was killed", r.killAfter)
}
