package stages

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/controllers/stages/internal/kubelet"
	"github.com/crdlink/crdlink/controllers/stages/internal/language"
	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
)

// requestTimeout bounds the requests of one action.
const requestTimeout = time.Minute

// runActions runs what is left of an entry's Stage, and reports whether it got to the end.
func (s *scheduler) runActions(ctx context.Context, e *entry) bool {
	r := &e.run
	var patched objects.Response
	for ; r.action < len(r.stage.Actions); r.action++ {
		action := r.stage.Actions[r.action]
		response, err := s.runAction(ctx, action, r.snapshot, r.stage.Immediate)
		if err != nil {
			s.fail(ctx, r, fmt.Errorf("%s: %w", action.Field, err))
			return false
		}
		if response != nil {
			if version := response.Version(); version != "" {
				e.written = version
				r.changed = r.changed || version != r.source.ResourceVersion
			}
			patched = response
		}
		if action.Delete {
			patched = nil
		}
	}
	if r.stage.Immediate && patched != nil {
		// The scale subresource answers with another kind.
		if object, err := objects.Pack(s.resource, patched); err == nil && object.Get("kind").Str == s.resource.Kind && object.GetUID() == r.snapshot.GetUID() {
			s.observe(e, object)
		}
	}
	r.snapshot = nil
	return true
}

// runAction runs one action. It returns the answer if it sent a request about the object itself, with the whole object
// in it if that is wanted.
func (s *scheduler) runAction(ctx context.Context, action language.Action, object *objects.Object, whole bool) (objects.Response, error) {
	if event := action.Event; event != nil {
		s.events.Event(reference(object), event.Type, event.Reason, event.Message)
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	switch {
	case action.Finalizers != nil:
		operations := action.Finalizers.Operations(object)
		if len(operations) == 0 {
			return nil, nil
		}
		return s.send(ctx, s.target(object), types.JSONPatchType, append(operations, sameObject(object)))
	case action.Patch != nil:
		return s.patch(ctx, action.Patch, object, whole)
	case action.Apply != nil:
		return s.apply(ctx, action.Apply, object)
	default:
		response, err := s.client.Delete(ctx, s.target(object), object.GetUID())
		if apierrors.IsNotFound(err) {
			return nil, nil
		}
		return response, err
	}
}

func (s *scheduler) target(object *objects.Object) objects.Target {
	return objects.Target{Resource: s.resource, Namespace: object.GetNamespace(), Name: object.GetName()}
}

// sameObject keeps a JSON patch off an object that has since taken the name.
func sameObject(object *objects.Object) language.Operation {
	return language.Operation{Op: "test", Path: "/metadata/uid", Value: object.GetUID()}
}

func (s *scheduler) send(ctx context.Context, to objects.Target, patchType types.PatchType, body any) (objects.Response, error) {
	data, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	return s.client.Patch(ctx, to, patchType, data)
}

func (s *scheduler) patch(ctx context.Context, patch *language.Patch, object *objects.Object, whole bool) (objects.Response, error) {
	body, err := patch.Render(s.simulation, object)
	if err != nil || body == nil {
		return nil, err
	}
	if s.resource == objects.Pods {
		body, err = withContainerIDs(patch, object, body)
		if err != nil {
			return nil, err
		}
	}
	if changes, err := patch.Changes(object, body); err != nil || !changes {
		return nil, err
	}
	switch typed := body.(type) {
	case []any:
		typed = append(typed, sameObject(object))
		body = typed
	case map[string]any:
		// A UID cannot be changed, so the API server refuses this patch for a successor of the same name.
		if metadata := objects.Map(typed, "metadata"); metadata != nil {
			metadata["uid"] = object.GetUID()
		} else {
			typed["metadata"] = map[string]any{"uid": object.GetUID()}
		}
	}
	to := s.target(object)
	to.Subresource = patch.Subresource
	to.User = patch.User
	to.VersionOnly = !whole
	response, err := s.send(ctx, to, patch.Type, body)
	if apierrors.IsNotFound(err) && to.Subresource != "" {
		err = fmt.Errorf(`%w (if the kind has no %s subresource, set the subresource to "")`, err, to.Subresource)
	}
	return response, err
}

func withContainerIDs(patch *language.Patch, pod *objects.Object, body any) (any, error) {
	operations, isJSONPatch := body.([]any)
	if !isJSONPatch {
		kubelet.FillContainerIDs(pod, objects.Map(body))
		return body, nil
	}
	after, err := patch.Result(pod, body)
	if err != nil {
		return nil, err
	}
	return append(operations, kubelet.ContainerIDOperations(pod, after)...), nil
}

func (s *scheduler) apply(ctx context.Context, apply *language.Apply, source *objects.Object) (objects.Response, error) {
	object, err := apply.Render(s.simulation, source)
	if err != nil || object == nil {
		return nil, err
	}
	resource, err := objects.Resolve(ctx, s.catalog, object.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	if resource.Namespaced && object.GetNamespace() == "" {
		if source.GetNamespace() == "" {
			return nil, fmt.Errorf("the %s needs a metadata.namespace, because a %s has none to pass on", resource.Kind, s.resource.Kind)
		}
		object.SetNamespace(source.GetNamespace())
	}
	body, err := json.Marshal(object.Object)
	if err != nil {
		return nil, err
	}
	to := objects.Target{Resource: resource, Namespace: object.GetNamespace(), Name: object.GetName(), Subresource: apply.Subresource, User: apply.User}
	if to.Subresource == "" {
		err = s.client.Create(ctx, to, body)
		if !apierrors.IsAlreadyExists(err) {
			return nil, withholdSecret(resource, err)
		}
		if apply.Type == "" {
			return nil, nil
		}
	}
	response, err := s.client.Patch(ctx, to, apply.Type, body)
	if resource != s.resource || to.Name != source.GetName() || resource.Namespaced && to.Namespace != source.GetNamespace() {
		response = nil
	}
	return response, withholdSecret(resource, err)
}
