package language

import (
	"errors"

	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/apis/kwok/v1alpha1"
	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
)

// Apply creates or changes another object.
type Apply struct {
	// Type is how an existing object is patched. It is empty when that object is to be left alone.
	Type              types.PatchType
	Subresource, User string

	template *yamlTemplate
}

func (c *compiler) apply(field string, spec v1alpha1.Apply) Action {
	switch spec.Type {
	case v1alpha1.PatchTypeApply, v1alpha1.PatchTypeMerge, v1alpha1.PatchTypeStrategic:
	case "":
		spec.Type = v1alpha1.PatchTypeApply
	case v1alpha1.PatchTypeCreate:
		if spec.Subresource != "" {
			c.refuse(field+".type", "a subresource can only be patched; use apply, merge or strategic")
		}
	default:
		c.refuse(field+".type", "%q is not apply, merge, strategic or create", spec.Type)
	}
	if spec.Impersonation != nil && c.actsAsKubelet() {
		c.warn(field+".impersonation", "ignored in Pod and Node Stages")
		spec.Impersonation = nil
	}
	return Action{Field: field, Apply: &Apply{
		Type:        patchTypes[spec.Type],
		Subresource: spec.Subresource,
		User:        username(spec.Impersonation),
		template:    c.template(field+".template", spec.Template),
	}}
}

// Render returns the object to apply, which the caller owns, or nil when the template renders nothing.
func (a *Apply) Render(env Environment, source *objects.Object) (*objects.Object, error) {
	body, err := a.template.render(env, source)
	if err != nil || body == nil {
		return nil, err
	}
	object := &objects.Object{Object: objects.Map(body)}
	if object.GetAPIVersion() == "" || object.GetKind() == "" {
		return nil, errors.New("the template must render an object with an apiVersion and a kind")
	}
	return object, nil
}
