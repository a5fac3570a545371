// Package container works out what a kubelet would give a container, for a process on this machine: arguments, environment and files.
package container

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
)

// Sources reads from the pod's namespace. Its maps are nil for an object that does not exist.
type Sources interface {
	Secret(ctx context.Context, name string) (map[string][]byte, error)
	ConfigMap(ctx context.Context, name string) (map[string][]byte, error)
	// Token returns one of the pod's ServiceAccount.
	Token(ctx context.Context, request corev1.ServiceAccountTokenProjection) (string, error)
}

// MissingError names what a container needs, and the cluster does not have yet.
type MissingError struct {
	Object, NeededBy string
}

func (e *MissingError) Error() string {
	return fmt.Sprintf("waiting for %s, which %s needs", e.Object, e.NeededBy)
}

// source is a container's reference to a Secret or a ConfigMap.
type source struct {
	kind, name string
	optional   *bool
	neededBy   string
}

const (
	secretKind    = "Secret"
	configMapKind = "ConfigMap"
)

func (s source) isOptional() bool { return s.optional != nil && *s.optional }

func (s source) read(ctx context.Context, sources Sources) (map[string][]byte, error) {
	read := sources.ConfigMap
	if s.kind == secretKind {
		read = sources.Secret
	}
	data, err := read(ctx, s.name)
	if err == nil && data == nil && !s.isOptional() {
		err = &MissingError{s.kind + " " + s.name, s.neededBy}
	}
	return data, err
}

// pick reports false for an optional key that is missing.
func (s source) pick(data map[string][]byte, key string) (value []byte, found bool, _ error) {
	value, found = data[key]
	if !found && !s.isOptional() {
		return nil, false, &MissingError{fmt.Sprintf("key %s of %s %s", key, s.kind, s.name), s.neededBy}
	}
	return value, found, nil
}
