// Package cli runs a row from the command line, without Tilt.
package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/interruptible"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/kube/yaml"
	"github.com/crdlink/crdlink/internal/link/inventory"
	"github.com/crdlink/crdlink/internal/link/overrides"
	"github.com/crdlink/crdlink/internal/link/row"
)

// Request is the flags and arguments of one command.
type Request struct {
	Files                 []string
	Recursive             bool
	Selectors, IgnorePods []string
	// Overrides holds YAML or JSON. A later one wins.
	Overrides   []string
	DryRun      bool
	Spec        row.Spec
	Name        string
	Timeout     time.Duration
	GracePeriod time.Duration
	// TimeoutGiven is set if Timeout is not the default.
	TimeoutGiven bool

	Kubeconfig clientcmd.ClientConfig
	// Context is the one given by flag, if any.
	Context  string
	In       io.Reader
	Out, Err io.Writer
}

// With adds the objects that are named as arguments.
func (r *Request) With(objects []string) *Request {
	r.Spec.Attach = objects
	return r
}

// FlagNames is what the command line calls the fields of a spec.
var FlagNames = row.Names{
	Namespace: "--namespace", Kinds: "--kind", Selectors: "--pod-selector", IgnorePods: "--ignore-pods", PodNamespaces: "--pod-namespace", Attach: "KIND/NAME",
	Ready: "--ready", Failed: "--failed", Overrides: "--overrides", Reapply: "run this again to apply it", Override: overrides.AsFlag,
}

// load reads and checks all input, before anything is sent to a cluster.
func (r *Request) load(ctx context.Context) (row.Spec, error) {
	spec := r.Spec
	var err error
	spec.Objects, err = r.readFiles(ctx)
	if err != nil {
		return spec, err
	}
	// An empty pipe is most often a failed command before it, and must neither pass nor prune everything.
	if len(spec.Objects) == 0 && len(r.Files) > 0 {
		return spec, BadInput(fmt.Errorf("there are no objects in %s; check what wrote it", strings.Join(r.Files, ", ")))
	}
	spec.Selectors, err = parseSelectors("--pod-selector", r.Selectors)
	if err != nil {
		return spec, err
	}
	spec.IgnorePods, err = parseSelectors("--ignore-pods", r.IgnorePods)
	if err != nil {
		return spec, err
	}
	spec.Overrides, err = r.parseOverrides()
	if err != nil {
		return spec, err
	}
	if r.GracePeriod < 0 {
		return spec, BadInput(errors.New("--grace-period: cannot be negative"))
	}
	if r.Timeout < 0 {
		return spec, BadInput(errors.New("--timeout: cannot be negative"))
	}
	if len(r.Files)+len(spec.Attach)+len(spec.Kinds)+len(spec.Selectors) == 0 && r.Name == "" {
		return spec, BadInput(errors.New("nothing to work on; give -f FILE, or see --help"))
	}
	if err := spec.Validate(); err != nil {
		return spec, BadInput(err)
	}
	return spec, nil
}

func (r *Request) readFiles(ctx context.Context) ([]manifest.Object, error) {
	var objects []manifest.Object
	err := interruptible.Run(ctx, func() (err error) {
		objects, err = r.readAll()
		return err
	})
	if ctx.Err() != nil {
		return nil, errInterrupted
	}
	return objects, err
}

func (r *Request) readAll() ([]manifest.Object, error) {
	var all []manifest.Object
	for _, path := range r.Files {
		objects, err := r.read(path)
		if err != nil {
			return nil, BadInput(err)
		}
		all = append(all, objects...)
	}
	manifest.GenerateNames(all)
	return all, nil
}

func (r *Request) read(path string) ([]manifest.Object, error) {
	if path == "-" {
		return manifest.ReadFrom("stdin", r.In)
	}
	objects, err := manifest.ReadPath(path)
	if err != nil || !r.Recursive {
		return objects, err
	}
	err = filepath.WalkDir(path, func(below string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || below == path {
			return err
		}
		if strings.HasPrefix(entry.Name(), ".") {
			return filepath.SkipDir
		}
		more, err := manifest.ReadPath(below)
		objects = append(objects, more...)
		return err
	})
	return objects, err
}

func (r *Request) connect(warn func(string)) (*cluster.Client, error) {
	client, err := cluster.FromKubeconfig(r.Kubeconfig, warn)
	if err != nil {
		return nil, BadInput(err)
	}
	return client, nil
}

// project is what --name is relative to: the working folder plays the part of a Tiltfile.
func project() (string, error) {
	dir, err := os.Getwd()
	return inventory.ProjectAt(dir), err
}

func (r *Request) parseOverrides() (overrides.Set, error) {
	all := overrides.Set{}
	for _, given := range r.Overrides {
		var text json.RawMessage
		if err := yaml.Unmarshal([]byte(given), &text); err != nil {
			return nil, BadInput(fmt.Errorf(`--overrides: %w; write YAML or JSON, as in '{job/restore: {wait: false}, "*": {validate: warn}}'`, err))
		}
		set, err := overrides.Parse(text)
		if err != nil {
			return nil, BadInput(fmt.Errorf("--overrides: %w", err))
		}
		for key, options := range set {
			if len(options.PortForwards) > 0 {
				return nil, BadInput(fmt.Errorf("--overrides: %q: port_forwards needs Tilt, since this command ends once all is ready; use kubectl port-forward", key))
			}
			all[key] = options.Or(all[key])
		}
	}
	return all, nil
}

func parseSelectors(flag string, texts []string) (selectors []labels.Set, _ error) {
	for _, text := range texts {
		selector, err := labels.ConvertSelectorToLabelsMap(text)
		if err != nil {
			return nil, BadInput(fmt.Errorf("%s: %w; write it as a=b,c=d", flag, err))
		}
		selectors = append(selectors, selector)
	}
	return selectors, nil
}

// contextName is that of the context in use.
func (r *Request) contextName() string {
	config, _ := r.Kubeconfig.RawConfig() // connecting reports a bad file
	return cmp.Or(r.Context, config.CurrentContext)
}
