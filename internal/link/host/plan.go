package host

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/crdlink/crdlink/internal/kube/hostroute"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/hooks"
	"github.com/crdlink/crdlink/internal/link/overrides"
)

// Request is what a user asks to run on this machine.
type Request struct {
	// Run holds a command for each "kind/name" or "kind/name/container".
	Run map[string]Command
	Env map[string]string
	// Ports holds the moved ports for each key of Run, and under "" those for all.
	Ports map[string]map[int32]int32
	// Namespace is for objects that name none.
	Namespace string
	// Sandbox is set in one, and Simulated if that runs no containers.
	Sandbox, Simulated bool
}

// hosted is a workload of the YAML, with those of its containers that are to run.
type hosted struct {
	manifest.Object
	ref       manifest.Ref
	template  corev1.PodTemplateSpec
	processes []Process
}

// Plan finds the containers that a request names. It changes their workloads so that no pod does the work too,
// and returns the objects with what the sandbox needs to find the processes.
func Plan(request Request, objects []manifest.Object) ([]Process, []manifest.Object, error) {
	workloads, err := findWorkloads(objects, request.Namespace)
	if err != nil {
		return nil, nil, err
	}
	if err := request.assign(workloads); err != nil {
		return nil, nil, err
	}
	var processes []Process
	for _, w := range workloads {
		if len(w.processes) == 0 {
			continue
		}
		route := w.route()
		if err := w.findWebhookPorts(route, objects, request); err != nil {
			return nil, nil, err
		}
		for _, p := range w.processes {
			p.Route = route
			processes = append(processes, p)
		}
		if request.Simulated {
			w.addReadinessGates()
		} else {
			w.scaleToZero()
		}
		if !request.Sandbox {
			continue
		}
		record, err := runtime.DefaultUnstructuredConverter.ToUnstructured(route.ConfigMap(w.GetNamespace()))
		if err != nil {
			return nil, nil, err
		}
		objects = append(objects, manifest.Object{Unstructured: &unstructured.Unstructured{Object: record}, Origin: w.Origin})
	}
	return processes, objects, nil
}

func findWorkloads(objects []manifest.Object, namespace string) ([]*hosted, error) {
	var workloads []*hosted
	for _, obj := range hooks.Split(objects).Plain {
		w := &hosted{Object: obj, ref: manifest.RefOf(obj.Unstructured)}
		if w.ref.Group != "apps" || !slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet"}, w.ref.Kind) {
			continue
		}
		w.ref.Namespace = cmp.Or(w.ref.Namespace, namespace)
		template, _, _ := unstructured.NestedMap(obj.Object, "spec", "template")
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(template, &w.template); err != nil {
			return nil, fmt.Errorf("%s: the pod template of %s is malformed: %w", obj.Origin, w.ref, err)
		}
		workloads = append(workloads, w)
	}
	return workloads, nil
}

func (w *hosted) key() string { return strings.ToLower(w.ref.Kind) + "/" + w.ref.Name }

// keyOf returns the shortest key that names a container.
func (w *hosted) keyOf(container string) string {
	if len(w.template.Spec.Containers) == 1 {
		return w.key()
	}
	return w.key() + "/" + container
}

func listKeys(workloads ...*hosted) string {
	var keys []string
	for _, w := range workloads {
		for _, c := range w.template.Spec.Containers {
			keys = append(keys, "'"+w.keyOf(c.Name)+"'")
		}
	}
	if len(keys) == 0 {
		return "yaml has no Deployment, StatefulSet or DaemonSet"
	}
	return "choose from " + strings.Join(keys, ", ")
}

func (r Request) assign(workloads []*hosted) error {
	if len(r.Run) == 0 {
		return errors.New("run: give the command for a workload, as in {'deployment/NAME': 'bin/manager'}; " + listKeys(workloads...))
	}
	for _, key := range slices.Sorted(maps.Keys(r.Ports)) {
		if _, known := r.Run[key]; !known && key != "" {
			return fmt.Errorf("ports: %q is neither a port nor a key of run", key)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(r.Run)) {
		if err := r.assignOne(key, workloads); err != nil {
			return fmt.Errorf("run: %q: %w", key, err)
		}
	}
	return nil
}

func (r Request) assignOne(key string, workloads []*hosted) error {
	kind, rest, _ := strings.Cut(key, "/")
	name, container, _ := strings.Cut(rest, "/")
	matches := slices.DeleteFunc(slices.Clone(workloads), func(w *hosted) bool {
		return w.ref.Name != name || !overrides.SameKind(strings.TrimSuffix(kind, ".apps"), w.ref.Kind)
	})
	switch {
	case r.Run[key].IsZero():
		return errors.New("its command is empty")
	case len(matches) == 0:
		return errors.New("there is no such workload; " + listKeys(workloads...))
	case len(matches) > 1:
		return fmt.Errorf("it is at both %s and %s; keep one in this row", matches[0].Origin, matches[1].Origin)
	}
	w := matches[0]
	containers := w.template.Spec.Containers
	if container == "" && len(containers) == 1 {
		container = containers[0].Name
	}
	switch {
	case !slices.ContainsFunc(containers, func(c corev1.Container) bool { return c.Name == container }):
		return errors.New("name one of its containers; " + listKeys(w))
	case w.runs(container):
		return errors.New("another key names the same container; remove one")
	}
	ports := map[int32]int32{}
	maps.Copy(ports, r.Ports[""])
	maps.Copy(ports, r.Ports[key])
	w.processes = append(w.processes, Process{
		Name: w.keyOf(container), Workload: w.ref, Container: container, Command: r.Run[key], Env: r.Env, Ports: ports, Simulated: r.Simulated, Routed: r.Sandbox,
	})
	return nil
}

func (w *hosted) runs(container string) bool {
	return slices.ContainsFunc(w.processes, func(p Process) bool { return p.Container == container })
}

func (w *hosted) route() hostroute.Route {
	route := hostroute.Route{Workload: w.ref.String(), PodLabels: w.template.Labels, Names: map[string]int32{}, Moved: map[int32]int32{}}
	for _, c := range w.template.Spec.Containers {
		for _, port := range c.Ports {
			if port.Name != "" {
				route.Names[port.Name] = port.ContainerPort
			}
			if w.runs(c.Name) {
				route.Served = append(route.Served, port.ContainerPort)
			} else {
				route.Unserved = append(route.Unserved, port.ContainerPort)
			}
		}
	}
	for _, p := range w.processes {
		maps.Copy(route.Moved, p.Ports)
	}
	return route
}

// noNodeLabel is on no node, which is how a DaemonSet comes to have no pods.
const noNodeLabel = "crdlink.dev/runs-on-host"

func (w *hosted) scaleToZero() {
	// The template was decoded, so these paths lead through maps.
	if w.ref.Kind == "DaemonSet" {
		_ = unstructured.SetNestedField(w.Object.Object, map[string]any{noNodeLabel: "true"}, "spec", "template", "spec", "nodeSelector")
		return
	}
	_ = unstructured.SetNestedField(w.Object.Object, int64(0), "spec", "replicas")
}

// addReadinessGates makes a simulated pod ready only while its processes are.
func (w *hosted) addReadinessGates() {
	path := []string{"spec", "template", "spec", "readinessGates"}
	gates, _, _ := unstructured.NestedSlice(w.Object.Object, path...)
	for _, p := range w.processes {
		gates = append(gates, map[string]any{"conditionType": string(gateOf(p.Container))})
	}
	_ = unstructured.SetNestedSlice(w.Object.Object, gates, path...)
}
