package cluster

import (
	"context"
	"time"
)

// Backoff doubles first for each earlier failure, up to longest.
func Backoff(failures int, first, longest time.Duration) time.Duration {
	return min(first<<min(failures, 20), longest)
}

// Pause waits for the duration, and reports false if ctx ended first.
func Pause(ctx context.Context, duration time.Duration) bool {
	timer := time.NewTimer(duration)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}

// Signal wakes a level-triggered loop. Any number of notifications before the loop looks count as one.
type Signal chan struct{}

// NewSignal returns a signal that has not been notified.
func NewSignal() Signal { return make(Signal, 1) }

// Notify never blocks.
func (s Signal) Notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Wait reports false if ctx ended before a notification.
func (s Signal) Wait(ctx context.Context) bool {
	select {
	case <-s:
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
