package cluster

import (
	"context"
	"sync"
)

type warningFilterKey struct{}

// WithWarningFilter has the API server's warnings about requests made with ctx pass through filter.
func WithWarningFilter(ctx context.Context, filter func(string) string) context.Context {
	return context.WithValue(ctx, warningFilterKey{}, filter)
}

type warningsKey struct{}

// WithWarnings has each distinct warning about the requests made with ctx go to warn, and not to the client's own handler.
func WithWarnings(ctx context.Context, warn func(string)) context.Context {
	return context.WithValue(ctx, warningsKey{}, &warnings{warn: warn})
}

type warnings struct {
	warn func(string)
	seen sync.Map
}

func (w *warnings) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, text string) {
	if filter, ok := ctx.Value(warningFilterKey{}).(func(string) string); ok {
		text = filter(text)
	}
	if own, ok := ctx.Value(warningsKey{}).(*warnings); ok {
		w = own
	}
	if _, repeated := w.seen.LoadOrStore(text, true); !repeated {
		w.warn("warning: " + text)
	}
}
