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

// play runs what is left of an entry's Stage, and reports whether it got to the end.
func (p *player) play(ctx context.Context, e *entry) bool {
	r := &e.run
	var patched objects.Response
	for ; r.action < len(r.stage.Actions); r.action++ {
		action := r.stage.Actions[r.action]
		response, err := p.perform(ctx, action, r.snapshot, r.stage.Immediate)
		if err != nil {
			p.fail(ctx, r, fmt.Errorf("%s: %w", action.Field, err))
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
		if object, err := objects.Pack(p.resource, patched); err == nil && object.Get("kind").Str == p.resource.Kind && object.GetUID() == r.snapshot.GetUID() {
			p.offer(e, object)
		}
	}
	r.snapshot = nil
	return true
}

// perform runs one action. It returns the answer if it sent a request about the object itself, with the whole object
// in it if that is wanted.
func (p *player) perform(ctx context.Context, action language.Action, object *objects.Object, whole bool) (objects.Response, error) {
	if event := action.Event; event != nil {
		p.events.Event(reference(object), event.Type, event.Reason, event.Message)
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
		return p.send(ctx, p.target(object), types.JSONPatchType, append(operations, sameObject(object)))
	case action.Patch != nil:
		return p.patch(ctx, action.Patch, object, whole)
	case action.Apply != nil:
		return p.apply(ctx, action.Apply, object)
	default:
		response, err := p.client.Delete(ctx, p.target(object), object.GetUID())
		if apierrors.IsNotFound(err) {
			return nil, nil
		}
		return response, err
	}
}

func (p *player) target(object *objects.Object) objects.Target {
	return objects.Target{Resource: p.resource, Namespace: object.GetNamespace(), Name: object.GetName()}
}

// sameObject keeps a JSON patch off an object that has since taken the name.
func sameObject(object *objects.Object) language.Operation {
	return language.Operation{Op: "test", Path: "/metadata/uid", Value: object.GetUID()}
}

func (p *player) send(ctx context.Context, to objects.Target, patchType types.PatchType, body any) (objects.Response, error) {
	data, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	return p.client.Patch(ctx, to, patchType, data)
}

func (p *player) patch(ctx context.Context, patch *language.Patch, object *objects.Object, whole bool) (objects.Response, error) {
	body, err := patch.Render(p.fleet, object)
	if err != nil || body == nil {
		return nil, err
	}
	if p.resource == objects.Pods {
		if body, err = withContainerIDs(patch, object, body); err != nil {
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
	to := p.target(object)
	to.Subresource, to.User, to.VersionOnly = patch.Subresource, patch.User, !whole
	response, err := p.send(ctx, to, patch.Type, body)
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

func (p *player) apply(ctx context.Context, apply *language.Apply, source *objects.Object) (objects.Response, error) {
	object, err := apply.Render(p.fleet, source)
	if err != nil || object == nil {
		return nil, err
	}
	resource, err := p.catalog.Resolve(ctx, object.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	if resource.Namespaced && object.GetNamespace() == "" {
		if source.GetNamespace() == "" {
			return nil, fmt.Errorf("the %s needs a metadata.namespace, because a %s has none to pass on", resource.Kind, p.resource.Kind)
		}
		object.SetNamespace(source.GetNamespace())
	}
	body, err := json.Marshal(object.Object)
	if err != nil {
		return nil, err
	}
	to := objects.Target{Resource: resource, Namespace: object.GetNamespace(), Name: object.GetName(), Subresource: apply.Subresource, User: apply.User}
	if to.Subresource == "" {
		if err = p.client.Create(ctx, to, body); !apierrors.IsAlreadyExists(err) {
			return nil, withholdSecret(resource, err)
		}
		if apply.Type == "" {
			return nil, nil
		}
	}
	response, err := p.client.Patch(ctx, to, apply.Type, body)
	if resource != p.resource || to.Name != source.GetName() || resource.Namespaced && to.Namespace != source.GetNamespace() {
		response = nil
	}
	return response, withholdSecret(resource, err)
}
