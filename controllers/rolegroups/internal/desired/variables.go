package desired

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
)

// portRequests is the value of portsAnnotation.
type portRequests struct {
	Allocations []allocation `json:"allocations"`
	References  []struct {
		Env  string `json:"env"`
		From string `json:"from"`
	} `json:"references"`
}

type allocation struct {
	Name          string `json:"name"`
	Env           string `json:"env"`
	AnnotationKey string `json:"annotationKey,omitempty"`
	// Scope is stored only if it is roleScoped.
	Scope string `json:"scope,omitempty"`
}

const podScoped, roleScoped = "PodScoped", "RoleScoped"

// discoveryRequests is the value of discoveryAnnotation.
type discoveryRequests struct {
	AddressRefs []struct {
		Env       string `json:"env"`
		Component string `json:"component"`
		Index     int32  `json:"index"`
	} `json:"addressRefs"`
	PortRefs []variable `json:"portRefs"`
}

// variable holds a port of one pod of the same instance, or with no PortName its address.
type variable struct {
	Env       string `json:"env"`
	Component string `json:"component"`
	PortName  string `json:"portName,omitempty"`
	Index     int32  `json:"index,omitempty"`
}

func asksForVariables(c component) bool {
	key, _ := firstPresent(c.Template.Annotations, []string{portsAnnotation, discoveryAnnotation})
	return key != ""
}

// addVariables reads every component's ports first, since any may refer to another's.
func (r *Role) addVariables(s *shape) error {
	for _, read := range []func(*shape, *component) error{r.readAllocations, r.readReferences, readDiscovery} {
		for i := range s.Components {
			if err := read(s, &s.Components[i]); err != nil {
				return fmt.Errorf("component %s: %w", s.Components[i].Name, err)
			}
		}
	}
	return nil
}

func (r *Role) readAllocations(_ *shape, c *component) error {
	given, err := readAnnotation[portRequests](c.Template.Annotations, portsAnnotation)
	if err != nil {
		return err
	}
	if r.group.surroundings.NoPorts && len(given.Allocations) > 0 {
		return fmt.Errorf("the annotation %s: the controller allocates no ports; start it without --enable-port-allocator=false", portsAnnotation)
	}
	for i, a := range given.Allocations {
		if err := c.checkAllocation(a); err != nil {
			return fmt.Errorf("the annotation %s: allocations[%d]: %w", portsAnnotation, i, err)
		}
		if a.Scope == podScoped {
			a.Scope = ""
		}
		c.Ports = append(c.Ports, a)
		delete(c.Template.Annotations, a.AnnotationKey)
	}
	return nil
}

func (c *component) checkAllocation(a allocation) error {
	switch {
	case a.Name == "":
		return errors.New("name is required")
	case c.port(a.Name) != nil:
		return fmt.Errorf("two ports are named %s; rename one", a.Name)
	case !slices.Contains([]string{"", podScoped, roleScoped}, a.Scope):
		return fmt.Errorf("scope: %q is neither %s nor %s", a.Scope, podScoped, roleScoped)
	case a.AnnotationKey == "":
	case len(validation.IsQualifiedName(strings.ToLower(a.AnnotationKey))) > 0:
		return fmt.Errorf("annotationKey: %q cannot be the key of an annotation; write one such as example.com/port", a.AnnotationKey)
	case slices.ContainsFunc(c.Ports, func(other allocation) bool { return other.AnnotationKey == a.AnnotationKey }):
		return fmt.Errorf("annotationKey: two ports have %s; change one", a.AnnotationKey)
	}
	return c.checkEnv(a.Env)
}

func (c *component) checkEnv(name string) error {
	switch {
	case strings.HasPrefix(name, "RBG_"):
		return fmt.Errorf("env: %s begins with RBG_, as the controller's own variables do; rename it", name)
	case len(validation.IsEnvVarName(name)) > 0:
		return fmt.Errorf("env: %q is not a variable's name; write one such as LEADER_PORT", name)
	case slices.ContainsFunc(c.Ports, func(a allocation) bool { return a.Env == name }), slices.ContainsFunc(c.Variables, func(v variable) bool { return v.Env == name }):
		return fmt.Errorf("env: %s is set twice; rename one", name)
	}
	return nil
}

func (c *component) port(name string) *allocation {
	if i := slices.IndexFunc(c.Ports, func(a allocation) bool { return a.Name == name }); i >= 0 {
		return &c.Ports[i]
	}
	return nil
}

func (r *Role) readReferences(s *shape, c *component) error {
	given, _ := readAnnotation[portRequests](c.Template.Annotations, portsAnnotation) // readAllocations has checked it
	for i, reference := range given.References {
		parts := strings.SplitN(reference.From, ".", 3)
		var err error
		if len(parts) < 3 || parts[0] != r.Name || parts[2] == "" {
			err = fmt.Errorf("from: %q is not %s.COMPONENT.PORT; only this role's ports can be named", reference.From, r.Name)
		} else {
			err = c.addVariable(s, variable{Env: reference.Env, Component: parts[1], PortName: parts[2]})
		}
		if err != nil {
			return fmt.Errorf("the annotation %s: references[%d]: %w", portsAnnotation, i, err)
		}
	}
	return nil
}

func readDiscovery(s *shape, c *component) error {
	if s.Pattern != custom {
		return nil
	}
	given, err := readAnnotation[discoveryRequests](c.Template.Annotations, discoveryAnnotation)
	if err != nil {
		return err
	}
	delete(c.Template.Annotations, discoveryAnnotation)
	for i, ref := range given.AddressRefs {
		if err := c.addVariable(s, variable{Env: ref.Env, Component: ref.Component, Index: ref.Index}); err != nil {
			return fmt.Errorf("the annotation %s: addressRefs[%d]: %w", discoveryAnnotation, i, err)
		}
	}
	for i, ref := range given.PortRefs {
		err := c.addVariable(s, ref)
		if ref.PortName == "" {
			err = errors.New("portName is required")
		}
		if err != nil {
			return fmt.Errorf("the annotation %s: portRefs[%d]: %w", discoveryAnnotation, i, err)
		}
	}
	return nil
}

func (c *component) addVariable(s *shape, v variable) error {
	switch target := s.component(v.Component); {
	case target == nil:
		return fmt.Errorf("there is no component %q; add it, or correct the name", v.Component)
	case v.Index < 0 || v.Index >= target.Size:
		return fmt.Errorf("index: component %s has size %d, and so no pod %d; indexes start at 0", target.Name, target.Size, v.Index)
	case v.PortName != "" && target.port(v.PortName) == nil:
		return fmt.Errorf("component %s allocates no port %q; add it there, or correct the name", target.Name, v.PortName)
	}
	if err := c.checkEnv(v.Env); err != nil {
		return err
	}
	c.Variables = append(c.Variables, v)
	return nil
}

// allVariables puts those of the pod's own ports first.
func (m Member) allVariables() (all []variable) {
	c := m.component()
	for _, a := range c.Ports {
		all = append(all, variable{Env: a.Env, Component: c.Name, PortName: a.Name, Index: m.id})
	}
	return append(all, c.Variables...)
}

// variables leaves those of ports empty.
func (m Member) variables() (env []corev1.EnvVar) {
	for _, v := range m.allVariables() {
		variable := corev1.EnvVar{Name: v.Env}
		if v.PortName == "" {
			variable.Value = fmt.Sprintf("%s-%s-%d.%s.%s.svc.cluster.local",
				m.role.InstanceName(m.index), v.Component, v.Index, m.revision.component(v.Component).Subdomain, m.role.group.source.Namespace)
		}
		env = append(env, variable)
	}
	return env
}

func (a allocation) owner(component string, index, id int32) rbg.PortOwner {
	if a.Scope == roleScoped {
		return rbg.PortOwner{Component: component, Name: a.Name, RoleScoped: true}
	}
	return rbg.PortOwner{Component: component, Name: a.Name, Index: index, ID: id}
}

// Ports are those that an instance needs at this revision. One that is role-scoped may repeat.
func (r *Revision) Ports(index int32) (owners []rbg.PortOwner) {
	for _, c := range r.Components {
		for _, a := range c.Ports {
			for id := range c.Size {
				owners = append(owners, a.owner(c.Name, index, id))
			}
		}
	}
	return owners
}

// SetPorts completes what Pod has returned, and returns the ports that the pod now knows of.
func (m Member) SetPorts(pod *corev1.Pod, numbers map[rbg.PortOwner]int32) (known []rbg.AllocatedPort) {
	for i, v := range m.allVariables() {
		if v.PortName == "" {
			continue
		}
		port := m.revision.component(v.Component).port(v.PortName)
		owner := port.owner(v.Component, m.index, v.Index)
		known = append(known, rbg.AllocatedPort{PortOwner: owner, Number: numbers[owner]})
		number := fmt.Sprint(numbers[owner])
		if isOwn := i < len(m.component().Ports); isOwn && port.AnnotationKey != "" {
			pod.Annotations[port.AnnotationKey] = number
		}
		// The copies share their lists of variables with the pod.
		for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			c.Env[slices.IndexFunc(c.Env, func(other corev1.EnvVar) bool { return other.Name == v.Env })].Value = number
		}
	}
	return known
}
