package stages

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/crdlink/crdlink/controllers/stages/internal/language"
	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
	"github.com/crdlink/crdlink/internal/kube/cluster"
)

// fail stops a run, for a while if the cause is transient and otherwise until the object changes.
func (s *scheduler) fail(ctx context.Context, r *run, cause error) {
	object := r.snapshot
	switch {
	case ctx.Err() != nil:
	case transient(cause):
		delay := backoff(r.failures)
		r.due = time.Now().Add(delay)
		r.failures++
		s.queue.AddAfter(object.GetUID(), delay)
		s.log.Info("A Stage will be tried again", "stage", r.stage.Name, "object", describe(object), "after", delay, "cause", cause.Error())
	default:
		r.snapshot = nil
		if !s.isGone(ctx, object) {
			s.report(object, r.stage, cause)
		}
	}
}

func transient(err error) bool {
	var networkError net.Error
	return errors.As(err, &networkError) || utilnet.IsProbableEOF(err) ||
		apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err) ||
		apierrors.IsTooManyRequests(err) || apierrors.IsServiceUnavailable(err)
}

func backoff(failures int) time.Duration {
	return wait.Jitter(cluster.Backoff(failures, time.Second, 32*time.Minute), 0.2)
}

// isGone reports whether an object was deleted or replaced, which explains any failure.
func (s *scheduler) isGone(ctx context.Context, object *objects.Object) bool {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	response, err := s.client.Get(ctx, s.target(object))
	if err != nil {
		return apierrors.IsNotFound(err)
	}
	current, err := objects.Decode(response)
	return err == nil && current.GetUID() != object.GetUID()
}

// report puts a Stage's failure in the log and on the object.
func (s *scheduler) report(object *objects.Object, stage *language.Stage, cause error) {
	message := abridge(withholdSecret(s.resource, cause).Error())
	s.log.Error(errors.New(message), "A Stage failed", "stage", stage.Name, "object", describe(object))
	s.events.Eventf(reference(object), corev1.EventTypeWarning, "StageFailed", "Stage %q: %s", stage.Name, message)
	s.warn(stage.Name, "failed on "+describe(object)+": "+message)
}

// withholdSecret replaces an error that might quote the values of a Secret.
func withholdSecret(resource objects.Resource, err error) error {
	if err == nil || resource.Kind != "Secret" || resource.Group != "" || transient(err) {
		return err
	}
	return fmt.Errorf("failed with reason %q; the details are withheld, as they may quote a Secret", apierrors.ReasonForError(err))
}

// abridge keeps both ends of a long message: the API server quotes a whole object before it says what is wrong.
func abridge(message string) string {
	const keep = 450
	if len(message) <= 2*keep {
		return message
	}
	return strings.ToValidUTF8(message[:keep]+" … "+message[len(message)-keep:], "")
}

func describe(object *objects.Object) string {
	return object.GetKind() + " " + strings.TrimPrefix(object.GetNamespace()+"/"+object.GetName(), "/")
}

func reference(object *objects.Object) *corev1.ObjectReference {
	return &corev1.ObjectReference{
		APIVersion: object.GetAPIVersion(), Kind: object.GetKind(),
		Namespace: object.GetNamespace(), Name: object.GetName(), UID: object.GetUID(),
	}
}
