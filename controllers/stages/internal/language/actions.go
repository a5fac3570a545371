package language

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/apis/kwok/v1alpha1"
)

// Action is one thing that a Stage does. Exactly one of the fields after Field is set.
type Action struct {
	// Field is where the Stage describes the action, such as spec.steps[0].patch.
	Field      string
	Event      *v1alpha1.Event
	Finalizers *Finalizers
	Delete     bool
	Patch      *Patch
	Apply      *Apply
}

var patchTypes = map[v1alpha1.PatchType]types.PatchType{
	v1alpha1.PatchTypeJSON:      types.JSONPatchType,
	v1alpha1.PatchTypeMerge:     types.MergePatchType,
	v1alpha1.PatchTypeStrategic: types.StrategicMergePatchType,
	v1alpha1.PatchTypeApply:     types.ApplyPatchType,
}

// actions flattens either form of a Stage into the order of execution.
func (c *compiler) actions(spec v1alpha1.StageSpec) []Action {
	if len(spec.Steps) == 0 {
		return c.next(spec.Next)
	}
	if spec.Next != nil {
		c.warn("spec.next", "ignored, because the Stage has steps")
	}
	var actions []Action
	for i, step := range spec.Steps {
		field := fmt.Sprintf("spec.steps[%d]", i)
		actions = append(actions, c.opening(field, step.Event, step.Finalizers)...)
		if step.Delete {
			actions = append(actions, Action{Field: field + ".delete", Delete: true})
		}
		if step.Patch != nil {
			actions = append(actions, c.patch(field+".patch", field+".patch.template", *step.Patch))
		}
		if step.Apply != nil {
			actions = append(actions, c.apply(field+".apply", *step.Apply))
		}
	}
	deleted := false
	return slices.DeleteFunc(actions, func(action Action) bool {
		if deleted && action.Event == nil {
			c.warn(action.Field, "ignored, because only events run after a delete")
			return true
		}
		deleted = deleted || action.Delete
		return false
	})
}

func (c *compiler) next(next *v1alpha1.Next) []Action {
	if next == nil {
		return nil
	}
	actions := c.opening("spec.next", next.Event, next.Finalizers)
	for i, patch := range next.Patches {
		field := fmt.Sprintf("spec.next.patches[%d]", i)
		actions = append(actions, c.patch(field, field+".template", patch))
	}
	if field := "spec.next.statusTemplate"; next.StatusTemplate != "" && len(next.Patches) > 0 {
		c.warn(field, "ignored, because the Stage has patches")
	} else if next.StatusTemplate != "" {
		patch := v1alpha1.Patch{Template: next.StatusTemplate, Root: "status", Subresource: "status", Impersonation: next.StatusPatchAs}
		if next.StatusSubresource != nil {
			patch.Subresource = *next.StatusSubresource
		}
		actions = append(actions, c.patch(field, field, patch))
	}
	if next.Delete {
		actions = append(actions, Action{Field: "spec.next.delete", Delete: true})
	}
	return actions
}

// opening compiles the two actions that come first in both forms.
func (c *compiler) opening(field string, event *v1alpha1.Event, finalizers *v1alpha1.Finalizers) []Action {
	var actions []Action
	switch {
	case event == nil:
	case event.Type == corev1.EventTypeNormal || event.Type == corev1.EventTypeWarning:
		actions = append(actions, Action{Field: field + ".event", Event: event})
	default:
		c.warn(field+".event.type", "the event is dropped, because %q is not Normal or Warning", event.Type)
	}
	if finalizers != nil {
		actions = append(actions, Action{Field: field + ".finalizers", Finalizers: (*Finalizers)(finalizers)})
	}
	return actions
}

func (c *compiler) actsAsKubelet() bool { return c.kind == Pod || c.kind == Node }

func username(impersonation *v1alpha1.Impersonation) string {
	if impersonation == nil {
		return ""
	}
	return impersonation.Username
}
