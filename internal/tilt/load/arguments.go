package load

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/images"
	"github.com/crdlink/crdlink/internal/link/overrides"
	"github.com/crdlink/crdlink/internal/link/ports"
	"github.com/crdlink/crdlink/internal/link/row"
)

// ArgumentNames is what k8s_link calls the fields of a spec.
var ArgumentNames = row.Names{
	Namespace: "namespace", Kinds: "kinds", Selectors: "extra_pod_selectors", IgnorePods: "ignore_pods", PodNamespaces: "pod_namespaces", Attach: "attach",
	Ready: "`ready`", Failed: "`failed`", Overrides: "overrides", Reapply: "refresh the row to apply it again", Override: overrides.InStarlark,
}

// source is one item of the yaml argument.
type source struct {
	Path *string `json:"path"`
	Text string  `json:"text"`
}

// oneOrMany is an argument that takes a value or a list of values, as Tilt's own do.
type oneOrMany[T any] struct{ into *[]T }

func (o oneOrMany[T]) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(data, []byte("[")) {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, o.into)
}

func many[T any](into *[]T) *oneOrMany[T] { return &oneOrMany[T]{into} }

type argument struct {
	name, expected string
	into           any
}

func decode(given map[string]json.RawMessage, known []argument) error {
	for _, argument := range known {
		raw := given[argument.name]
		if raw != nil && string(raw) != "null" && json.Unmarshal(raw, argument.into) != nil {
			return fmt.Errorf("%s: expected %s", argument.name, argument.expected)
		}
	}
	return nil
}

// parseDuration returns nil for an argument that was not given.
func parseDuration(name string, text *string) (*time.Duration, error) {
	if text == nil {
		return nil, nil
	}
	duration, err := time.ParseDuration(*text)
	if err != nil || duration < 0 {
		return nil, fmt.Errorf("%s: %q is not a duration; write it as '90s' or '4m'", name, *text)
	}
	return &duration, nil
}

func parseArguments(c Call) (Declaration, error) {
	arguments := c.Arguments
	d := Declaration{Row: c.Row, Spec: row.Spec{Names: ArgumentNames}}
	var sources []source
	var timeout, gracePeriod *string
	err := decode(arguments, []argument{
		{"yaml", "paths and blobs", &sources},
		{"namespace", "a string", &d.Spec.Namespace},
		{"kinds", "a string or a list of strings", many(&d.Spec.Kinds)},
		{"extra_pod_selectors", "a dict of strings, or a list of such dicts", many(&d.Spec.Selectors)},
		{"ignore_pods", "a dict of strings, or a list of such dicts", many(&d.Spec.IgnorePods)},
		{"grace_period", "a duration in a string, such as '90s' or '4m'", &gracePeriod},
		{"pod_namespaces", "a string or a list of strings", many(&d.Spec.PodNamespaces)},
		{"attach", "a string or a list of strings", many(&d.Spec.Attach)},
		{"ready", "a jq expression in a string", &d.Spec.Ready},
		{"failed", "a jq expression in a string", &d.Spec.Failed},
		{"timeout", "a duration in a string, such as '90s' or '4m'", &timeout},
		{"image_deps", "a string or a list of strings", many(&d.Images)},
		{"native", "a bool", &d.Native},
		{"registers", "a label selector", &d.Registers},
		{"no_finalizers", "a bool", &d.NoFinalizers},
		{"host_operated", "a bool", &d.HostOperated},
		{"recreate_on", "the name of a row, or a list of them", many(&d.RecreateOn)},
	})
	if err != nil {
		return d, err
	}
	d.Timeout, err = parseDuration("timeout", timeout)
	if err != nil {
		return d, err
	}
	d.GracePeriod, err = parseDuration("grace_period", gracePeriod)
	if err != nil {
		return d, err
	}
	if raw := arguments["overrides"]; raw != nil {
		d.Spec.Overrides, err = overrides.Parse(raw)
	}
	if err != nil {
		return d, fmt.Errorf("overrides: %w", err)
	}
	d.Spec.Objects, err = readSources(sources)
	if err != nil {
		return d, err
	}
	if err := checkImages(d.Images, d.Spec.Objects); err != nil {
		return d, fmt.Errorf("image_deps: %w", err)
	}
	if err := d.Spec.Validate(); err != nil {
		return d, err
	}
	if err := d.parseHost(c); err != nil {
		return d, err
	}
	if len(d.RecreateOn) > 0 && !d.hasCustomResources() {
		return d, errors.New("recreate_on: only custom resources are created again, and yaml has none; remove it")
	}
	if err := d.parseForwards(arguments["port_forwards"]); err != nil {
		return d, fmt.Errorf("port_forwards: %w", err)
	}
	if !d.Native && d.Host == nil && len(d.Spec.Objects)+len(d.Spec.Kinds)+len(d.Spec.Attach)+len(d.Spec.Selectors) == 0 {
		return d, errors.New("the row has nothing to wait for; its name comes first, and then yaml, kinds, attach or extra_pod_selectors")
	}
	return d, nil
}

func (d *Declaration) hasCustomResources() bool { return len(manifest.Custom(d.Spec.Refs())) > 0 }

func readSources(sources []source) ([]manifest.Object, error) {
	var all []manifest.Object
	for i, from := range sources {
		var objects []manifest.Object
		var err error
		switch {
		case from.Path == nil && len(sources) == 1:
			objects, err = manifest.Read("yaml", []byte(from.Text))
		case from.Path == nil:
			objects, err = manifest.Read(fmt.Sprintf("yaml[%d]", i), []byte(from.Text))
		case strings.Contains(*from.Path, "\n"):
			err = errors.New("yaml: a string is taken for a path; to pass YAML itself, wrap it in blob()")
		case *from.Path == "":
			err = errors.New("yaml: a path is empty; remove it")
		default:
			objects, err = manifest.ReadPath(*from.Path)
			if info, _ := os.Stat(*from.Path); err == nil && info != nil && info.Mode().IsRegular() && info.Size() == 0 && len(objects) == 0 {
				err = fmt.Errorf("%s: the file is empty, as after a failed command; if that is meant, put a comment in it", *from.Path)
			}
		}
		if err != nil {
			return nil, err
		}
		all = append(all, objects...)
	}
	// Most often whatever wrote it has failed, and to go on would prune the whole row.
	if len(all) == 0 && len(sources) > 0 {
		return nil, errors.New("yaml: there are no objects in it (subfolders are not read); check what wrote it, or remove the row")
	}
	manifest.GenerateNames(all)
	return all, nil
}

// checkImages refuses an image whose builds could never reach a pod.
func checkImages(selectors []string, objects []manifest.Object) error {
	for _, selector := range selectors {
		rule, err := images.NewRule(selector, selector)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(objects, func(obj manifest.Object) bool { return rule.Replace(obj.DeepCopy().Object) > 0 }) {
			return fmt.Errorf("nothing in yaml refers to the image %q; use the same name in both", selector)
		}
	}
	return nil
}

// parseForwards reads the row's own, and takes the others from its overrides.
func (d *Declaration) parseForwards(raw json.RawMessage) error {
	if raw != nil {
		if err := json.Unmarshal(raw, &d.Forwards); err != nil {
			return err
		}
	}
	var err error
	d.ObjectForwards, err = d.Spec.Forwards()
	return cmp.Or(err, d.allForwards().CheckDistinct())
}

func (d *Declaration) allForwards() ports.Forwards {
	all := slices.Clone(d.Forwards)
	for _, forward := range d.ObjectForwards {
		all = append(all, forward.Forward)
	}
	return all
}
