package container

import (
	"context"
	"regexp"

	corev1 "k8s.io/api/core/v1"
)

// Variable is the value of one.
type Variable struct {
	Value string
	// Secret is set if the value is a Secret's, and so is to be passed on as it is.
	Secret bool
}

// Environment holds a container's variables by name.
type Environment map[string]Variable

// ResolveEnvironment returns a MissingError for the first source that is not there.
func ResolveEnvironment(ctx context.Context, pod *corev1.Pod, c *corev1.Container, sources Sources) (Environment, error) {
	env := Environment{}
	for _, from := range c.EnvFrom {
		whole := source{neededBy: "envFrom"}
		switch {
		case from.SecretRef != nil:
			whole.kind, whole.name, whole.optional = secretKind, from.SecretRef.Name, from.SecretRef.Optional
		case from.ConfigMapRef != nil:
			whole.kind, whole.name, whole.optional = configMapKind, from.ConfigMapRef.Name, from.ConfigMapRef.Optional
		default:
			continue
		}
		data, err := whole.read(ctx, sources)
		if err != nil {
			return nil, err
		}
		for key, value := range data {
			env[from.Prefix+key] = Variable{string(value), whole.kind == secretKind}
		}
	}
	for _, variable := range c.Env {
		if err := env.add(ctx, pod, c, variable, sources); err != nil {
			return nil, err
		}
	}
	return env, nil
}

func (e Environment) add(ctx context.Context, pod *corev1.Pod, c *corev1.Container, variable corev1.EnvVar, sources Sources) error {
	neededBy := "variable " + variable.Name
	switch from := variable.ValueFrom; {
	case from == nil:
		e[variable.Name] = Variable{Value: e.Expand(variable.Value)}
	case from.FieldRef != nil:
		value, err := fieldValue(pod, from.FieldRef.FieldPath)
		e[variable.Name] = Variable{Value: value}
		return err
	case from.ResourceFieldRef != nil:
		e[variable.Name] = Variable{Value: resourceValue(pod, c, from.ResourceFieldRef)}
	case from.SecretKeyRef != nil:
		ref := from.SecretKeyRef
		return e.addKey(ctx, variable.Name, source{secretKind, ref.Name, ref.Optional, neededBy}, ref.Key, sources)
	case from.ConfigMapKeyRef != nil:
		ref := from.ConfigMapKeyRef
		return e.addKey(ctx, variable.Name, source{configMapKind, ref.Name, ref.Optional, neededBy}, ref.Key, sources)
	}
	return nil
}

func (e Environment) addKey(ctx context.Context, name string, from source, key string, sources Sources) error {
	data, err := from.read(ctx, sources)
	if err != nil {
		return err
	}
	value, found, err := from.pick(data, key)
	if found {
		e[name] = Variable{string(value), from.kind == secretKind}
	}
	return err
}

var reference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// Expand replaces each $(NAME) that is defined, and each $$ with $.
func (e Environment) Expand(text string) string {
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$$" {
			return "$"
		}
		if variable, defined := e[match[2:len(match)-1]]; defined {
			return variable.Value
		}
		return match
	})
}
