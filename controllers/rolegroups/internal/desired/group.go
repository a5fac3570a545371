// Package desired turns a RoleBasedGroup's spec into the objects that it asks for. It reads no cluster.
package desired

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
)

// maxPods keeps the status, which records each instance, well within an object's size limit.
const maxPods = 10_000

// Surroundings are what decides a group's objects, besides the group.
type Surroundings struct {
	Scheduler Scheduler
	// NoPorts makes it an error to ask for a port.
	NoPorts bool
	// Profiles holds, by name, those that the roles name and that exist.
	Profiles map[string]*rbg.ClusterEngineRuntimeProfile
	// Latest holds, by role, the revision that was stored last.
	Latest map[string]*Revision
}

// Group is a spec that has been checked, with its defaults filled in.
type Group struct {
	source       *rbg.RoleBasedGroup
	surroundings Surroundings
	// topologyKey is empty unless the group wants a domain to itself.
	topologyKey string
	// Gang is nil unless the group's pods are scheduled together.
	Gang *Gang
	// Roles is in the order of the spec.
	Roles []*Role
	// StartOrder holds the same roles, each after its dependencies.
	StartOrder []*Role
}

// Build checks a group. Its error names each field at fault.
func Build(source *rbg.RoleBasedGroup, surroundings Surroundings) (*Group, error) {
	g := &Group{source: source, surroundings: surroundings}
	problems := []error{g.readGang(), g.readTopology()}
	for _, spec := range source.Spec.Roles {
		role, err := g.buildRole(spec)
		if err != nil {
			problems = append(problems, fmt.Errorf("role %s: %w", spec.Name, err))
		}
		g.Roles = append(g.Roles, role)
	}
	if err := errors.Join(problems...); err != nil {
		return nil, err
	}
	if err := cmp.Or(g.order(), g.checkNames()); err != nil {
		return nil, err
	}
	return g, nil
}

func (g *Group) order() error {
	var visit func(role *Role, path []string) error
	visit = func(role *Role, path []string) error {
		if start := slices.Index(path, role.Name); start >= 0 {
			return fmt.Errorf("dependencies form a cycle, %s -> %s; remove one of them", strings.Join(path[start:], " -> "), role.Name)
		}
		if slices.Contains(g.StartOrder, role) {
			return nil
		}
		for _, name := range role.Dependencies {
			dependency := g.Role(name)
			if dependency == nil {
				return fmt.Errorf("role %s: dependencies: there is no role %q; add it, or correct the name", role.Name, name)
			}
			if err := visit(dependency, append(path, role.Name)); err != nil {
				return err
			}
		}
		g.StartOrder = append(g.StartOrder, role)
		return nil
	}
	for _, role := range g.Roles {
		if err := visit(role, nil); err != nil {
			return err
		}
	}
	return nil
}

// Role returns the role of a name, or nil.
func (g *Group) Role(name string) *Role {
	if i := slices.IndexFunc(g.Roles, func(role *Role) bool { return role.Name == name }); i >= 0 {
		return g.Roles[i]
	}
	return nil
}

// checkNames covers surge instances too, so that a rollout cannot meet a bad name half way.
func (g *Group) checkNames() error {
	owners := map[string]string{}
	for _, role := range g.Roles {
		instances := int64(role.Replicas) + int64(role.Rollout.MaxSurge)
		if size := role.Newest.Size(); size > maxPods || int64(len(owners))+instances*size > maxPods {
			return fmt.Errorf("role %s: the group would have more than %d pods; split it into several groups", role.Name, maxPods)
		}
		names := []string{role.serviceName()}
		for index := range int32(instances) {
			for _, member := range role.Members(role.Newest, index) {
				if other, taken := owners[member.Name]; taken {
					return fmt.Errorf("roles %s and %s would both have a pod named %s; rename a role or a component", other, role.Name, member.Name)
				}
				owners[member.Name] = role.Name
				names = append(names, member.Name)
			}
		}
		for _, name := range names {
			if len(name) > validation.DNS1123LabelMaxLength {
				return fmt.Errorf("role %s: the name %s is longer than 63 characters; shorten that of the group, role or component", role.Name, name)
			}
		}
	}
	return nil
}

// meta is that of an object which the group controls.
func (g *Group) meta(name string, labels map[string]string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name: name, Namespace: g.source.Namespace, Labels: labels,
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(g.source, rbg.GroupVersion.WithKind("RoleBasedGroup"))},
	}
}
