package github

import (
	"context"
	"sync"
	"time"

	"k8s.io/utils/clock"
)

// failureMemory is how long a failure is shared. Without it, each runner of a pool would repeat the failed request.
const failureMemory = 5 * time.Second

// turn is a lock that a caller can stop waiting for.
type turn chan struct{}

func (t turn) take(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t turn) release() { <-t }

// shared lets one caller at a time fetch the value of a key, and gives the others its result.
type shared[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]*entry[V]
}

type entry[V any] struct {
	turn  turn
	value V

	failure  error
	failedAt time.Time
}

// source says how to get a value, and which earlier results will do.
type source[V any] struct {
	// serves must be false for the zero value.
	serves     func(V) bool
	failureAge time.Duration
	fetch      func() (V, error)
}

func (s *shared[K, V]) get(ctx context.Context, clock clock.PassiveClock, key K, from source[V]) (V, error) {
	var none V
	e := s.entry(key)
	if err := e.turn.take(ctx); err != nil {
		return none, err
	}
	defer e.turn.release()
	if from.serves(e.value) {
		return e.value, nil
	}
	if e.failure != nil && clock.Since(e.failedAt) < from.failureAge {
		return none, e.failure
	}
	value, err := from.fetch()
	if err == nil {
		e.value, e.failure = value, nil
		return value, nil
	}
	if ctx.Err() == nil {
		e.failure = err
		e.failedAt = clock.Now()
	}
	return none, err
}

func (s *shared[K, V]) entry(key K) *entry[V] {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.entries == nil {
		s.entries = map[K]*entry[V]{}
	}
	if s.entries[key] == nil {
		s.entries[key] = &entry[V]{turn: make(turn, 1)}
	}
	return s.entries[key]
}
