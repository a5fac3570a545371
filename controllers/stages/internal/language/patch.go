package language

import (
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/apis/kwok/v1alpha1"
	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
)

// Patch is a change to the matched object.
type Patch struct {
	Type              types.PatchType
	Subresource, User string

	root     string
	template *yamlTemplate
	// program, if set, replaces the template.
	program Program
}

func (c *compiler) patch(field, templateField string, spec v1alpha1.Patch) Action {
	switch spec.Type {
	case v1alpha1.PatchTypeJSON, v1alpha1.PatchTypeMerge, v1alpha1.PatchTypeStrategic:
	case "":
		spec.Type = v1alpha1.PatchTypeMerge
		if c.actsAsKubelet() {
			spec.Type = v1alpha1.PatchTypeStrategic
		}
	default:
		c.refuse(field+".type", "%q is not json, merge or strategic", spec.Type)
	}
	return Action{Field: field, Patch: &Patch{
		Type:        patchTypes[spec.Type],
		Subresource: spec.Subresource,
		User:        username(spec.Impersonation),
		root:        spec.Root,
		template:    c.template(templateField, spec.Template),
	}}
}

var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")

// Render returns the body of the patch, which the caller owns: a list of operations for a JSON patch and a map
// otherwise. It is nil when the template renders nothing.
func (p *Patch) Render(env Environment, object *objects.Object) (any, error) {
	if p.program != nil {
		return p.program.render(env, object), nil
	}
	body, err := p.template.render(env, object)
	if err != nil || body == nil {
		return nil, err
	}
	if p.Type != types.JSONPatchType {
		if p.root != "" {
			return map[string]any{p.root: body}, nil
		}
		if objects.Map(body) == nil {
			return nil, errors.New("the template must render a map")
		}
		return body, nil
	}
	operations, ok := body.([]any)
	if !ok {
		return nil, errors.New("the template of a json patch must render a list of operations")
	}
	for _, operation := range operations {
		path, ok := objects.Field(operation, "path").(string)
		if !ok {
			return nil, errors.New("every operation of a json patch needs a path")
		}
		if p.root != "" {
			objects.Map(operation)["path"] = "/" + pointerEscaper.Replace(p.root) + path
		}
	}
	return operations, nil
}
