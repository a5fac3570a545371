package load

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/host"
	"github.com/crdlink/crdlink/internal/link/overrides"
)

// program is one of crdlink's own that runs as the user.
type program struct {
	Name    string        `json:"name"`
	Command host.Command  `json:"command"`
	Probe   *corev1.Probe `json:"probe"`
}

// parseHost reads the arguments of k8s_operator, and changes the row's objects to suit.
func (d *Declaration) parseHost(c Call) error {
	if c.Arguments["run"] == nil && c.Arguments["program"] == nil {
		return nil
	}
	spec := &host.Spec{}
	request := host.Request{Namespace: cmp.Or(d.Spec.Namespace, c.Tilt.Namespace)}
	var own *program
	var ports map[string]json.RawMessage
	err := decode(c.Arguments, []argument{
		{"run", "a dict of commands, as in {'deployment/NAME': 'bin/manager'}; a command is a string or a list of strings", &request.Run},
		{"build", "a command, as a string or a list of strings", &spec.Build},
		{"deps", "a path or a list of paths", many(&spec.Deps)},
		{"env", "a dict of strings", &request.Env},
		{"ports", "a dict, as in {9443: 19443}", &ports},
		{"sandbox", "a bool", &request.Sandbox},
		{"simulated", "a bool", &request.Simulated},
		{"program", "a program", &own},
	})
	if err := cmp.Or(err, checkEnv(request.Env), setPaths(spec)); err != nil {
		return err
	}
	d.Host = spec
	if own != nil {
		spec.Processes = []host.Process{{Name: own.Name, Command: own.Command, Probe: own.Probe, Env: request.Env}}
		return nil
	}
	request.Ports, err = parsePorts(ports)
	if err != nil {
		return fmt.Errorf("ports: %w", err)
	}
	spec.Warnings = unusedPorts(request.Ports, d.Spec.Objects)
	spec.Processes, d.Spec.Objects, err = host.Plan(request, d.Spec.Objects)
	for i, p := range spec.Processes {
		d.Spec.OnHost = append(d.Spec.OnHost, p.Workload)
		spec.Processes[i].Unawaited = !d.Spec.Overrides.For(overrides.TargetOf(d.objectOf(p.Workload).Unstructured, nil)).Awaited()
	}
	return err
}

// objectOf finds a workload, whose name is its own in the row.
func (d *Declaration) objectOf(ref manifest.Ref) manifest.Object {
	return d.Spec.Objects[slices.IndexFunc(d.Spec.Objects, func(obj manifest.Object) bool {
		return obj.GroupVersionKind().GroupKind() == ref.GroupKind() && obj.GetName() == ref.Name
	})]
}

func checkEnv(env map[string]string) error {
	for name, value := range env {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.Contains(value, "\x00") {
			return fmt.Errorf("env: %q cannot be a variable; a name is not empty and has no \"=\", and neither it nor a value has a zero byte", name)
		}
	}
	return nil
}

// setPaths takes them from the folder of the calling Tiltfile, as Tilt does for a local resource.
func setPaths(spec *host.Spec) (err error) {
	spec.Dir, err = os.Getwd()
	for i, dep := range spec.Deps {
		if dep == "" {
			return errors.New("deps: a path is empty; remove it")
		}
		if !filepath.IsAbs(dep) {
			spec.Deps[i] = filepath.Join(spec.Dir, dep)
		}
	}
	return err
}

// parsePorts takes ports for all processes, and a dict of ports under a key of run.
func parsePorts(given map[string]json.RawMessage) (map[string]map[int32]int32, error) {
	ports := map[string]map[int32]int32{"": {}}
	for key, value := range given {
		var own map[string]json.RawMessage
		if json.Unmarshal(value, &own) != nil || own == nil {
			own = map[string]json.RawMessage{key: value}
			key = ""
		} else {
			ports[key] = map[int32]int32{}
		}
		for from, to := range own {
			inContainer, fromErr := parsePort(from)
			onHost, toErr := parsePort(string(to))
			if err := cmp.Or(fromErr, toErr); err != nil {
				return nil, err
			}
			ports[key][inContainer] = onHost
		}
	}
	return ports, nil
}

func parsePort(text string) (int32, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, fmt.Errorf("%s is not a number from 1 to %d; write them as in {9443: 19443}", text, math.MaxUint16)
	}
	return int32(port), nil
}

// unusedPorts only warns, since a program may have a port that its YAML does not mention.
func unusedPorts(ports map[string]map[int32]int32, objects []manifest.Object) (warnings []string) {
	mentioned := sets.New[string]()
	for _, obj := range objects {
		if obj.GetKind() != "CustomResourceDefinition" {
			mentioned.Insert(strings.FieldsFunc(fmt.Sprint(obj.Object), func(r rune) bool { return !unicode.IsDigit(r) })...)
		}
	}
	for _, moved := range ports {
		for port := range moved {
			if !mentioned.Has(fmt.Sprint(port)) {
				warnings = append(warnings, fmt.Sprintf("ports: the YAML has no port %d; write the container's first, as in {9443: 19443}", port))
			}
		}
	}
	slices.Sort(warnings)
	return warnings
}
