package reconciling

import (
	"context"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"
)

// Warn tells of a problem in the log, and in an event on the object.
func Warn(ctx context.Context, recorder events.EventRecorder, object runtime.Object, reason, message string) {
	logr.FromContextOrDiscard(ctx).Info("Warning: " + message)
	// Events that share an action are merged into the first, whatever their messages.
	recorder.Eventf(object, nil, corev1.EventTypeWarning, reason, Clip(message, 128), "%s", Clip(message, 1024))
}

// Clip cuts text to the number of bytes that an API field takes.
func Clip(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}
