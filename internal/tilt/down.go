package tilt

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/crdlink/crdlink/internal/kinds"
	"github.com/crdlink/crdlink/internal/manifest"
	"github.com/crdlink/crdlink/internal/teardown"
)

// defaultPatience is how long a finalizer gets in a row that sets no timeout.
const defaultPatience = time.Minute

// evaluation is what `tilt alpha tiltfile-result` prints.
type evaluation struct {
	Manifests []struct {
		Name                 string
		ResourceDependencies []string
		DeployTarget         struct {
			YAML string `json:"yaml"`
		}
	}
	EnabledManifests []string
	ObjectSet        map[string]map[string]configMap
}

// Down deletes the rows' objects, and drains the native resources' custom resources, while every operator still runs.
// It runs during the Tiltfile's load: `tilt down` ignores local resources, and deletes its own without waiting.
func Down(ctx context.Context, in io.Reader, out io.Writer) error {
	c, err := readCall(in)
	if err != nil {
		return err
	}
	session, line, log := c.Tilt.session(), parseCommandLine(c.Tilt.Argv), lineWriter(out)
	evaluated, err := evaluate(ctx, c.Tilt, line.arguments)
	if err != nil {
		return err
	}
	plan := teardown.Plan{CRDs: true, Namespaces: line.deleteNamespaces, Log: log}
	leavers, neighbours, err := evaluated.divide(session, &plan)
	if err != nil {
		return err
	}
	client, err := session.cluster(log)
	if err != nil {
		return err
	}
	return teardown.Rows(ctx, client, kinds.NewCatalog(ctx, client, func() {}), leavers, neighbours, plan)
}

// divide sorts the Tiltfile's resources into those that go and those that stay.
func (e evaluation) divide(session Session, plan *teardown.Plan) ([]teardown.Leaver, teardown.Neighbours, error) {
	var leavers []teardown.Leaver
	neighbours := teardown.Neighbours{Complete: true, Others: map[string][]manifest.Ref{}}
	outlines, err := e.outlines()
	if err != nil {
		return nil, neighbours, err
	}
	for _, resource := range e.Manifests {
		goes := slices.Contains(e.EnabledManifests, resource.Name)
		o, isRow := outlines[resource.Name]
		refs, err := nativeRefs(resource.Name, resource.DeployTarget.YAML, session.Namespace)
		needs := slices.Concat(resource.ResourceDependencies, providers(outlines, slices.Concat(refs, o.Refs)))
		switch {
		case err != nil:
			return nil, neighbours, err
		case isRow && goes:
			leavers = append(leavers, teardown.Leaver{Inventory: o.inventory(session), Needs: needs})
			if o.Timeout != nil {
				plan.Patience = max(plan.Patience, *o.Timeout)
			}
		case isRow:
			neighbours.Rows = append(neighbours.Rows, o.inventory(session))
		case goes:
			plan.Groups = append(plan.Groups, teardown.Group{Name: resource.Name, Objects: customOnly(refs), Needs: needs, Unmarked: true})
		default:
			neighbours.Others[resource.Name] = refs
		}
	}
	plan.Patience = cmp.Or(plan.Patience, defaultPatience)
	return leavers, neighbours, nil
}

func (e evaluation) outlines() (map[string]outline, error) {
	outlines := map[string]outline{}
	for _, objects := range e.ObjectSet {
		for _, stored := range objects {
			if stored.Metadata.Labels[roleLabel] == roleOutline {
				o, err := stored.outline()
				if err != nil {
					return nil, err
				}
				outlines[o.Row] = o
			}
		}
	}
	return outlines, nil
}

// providers names the rows that define the kinds of refs: a dependency that nobody has to write down.
func providers(outlines map[string]outline, refs []manifest.Ref) []string {
	var names []string
	for name, o := range outlines {
		if slices.ContainsFunc(o.Definitions, func(definition kinds.Definition) bool {
			return slices.ContainsFunc(refs, func(ref manifest.Ref) bool { return ref.Group == definition.Group && ref.Kind == definition.Kind })
		}) {
			names = append(names, name)
		}
	}
	return names
}

// evaluate loads the Tiltfile to its end in a second Tilt, since the first has no hook there.
func evaluate(ctx context.Context, tilt invocation, arguments []string) (evaluation, error) {
	var evaluated evaluation
	args := []string{"alpha", "tiltfile-result", "--file", tilt.Tiltfile}
	if tilt.Context != "" {
		args = append(args, "--context", tilt.Context)
	}
	nested := exec.CommandContext(ctx, tilt.Executable, slices.Concat(args, []string{"--"}, arguments)...)
	kubeconfig, remove, err := withNamespace(tilt.session())
	if err != nil {
		return evaluated, err
	}
	defer remove()
	var complaint bytes.Buffer
	nested.Env, nested.Stderr = append(os.Environ(), "KUBECONFIG="+kubeconfig), &complaint
	output, err := nested.Output()
	if err != nil {
		return evaluated, fmt.Errorf("nothing was deleted, since the Tiltfile does not load (%w):\n%s", err, strings.TrimSpace(complaint.String()))
	}
	if err := json.Unmarshal(output, &evaluated); err != nil {
		return evaluated, fmt.Errorf("nothing was deleted, since the output of `tilt alpha tiltfile-result` is not understood: %w", err)
	}
	return evaluated, nil
}

// withNamespace returns a value for KUBECONFIG under which the session's context has the session's namespace.
// The second Tilt takes no --namespace, and a Tiltfile that calls k8s_namespace() must get the same answer there.
func withNamespace(session Session) (kubeconfig string, remove func(), err error) {
	paths := clientcmd.NewDefaultClientConfigLoadingRules().GetLoadingPrecedence()
	config, err := session.kubeconfig().RawConfig()
	if err != nil {
		return "", nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	overlay := clientcmdapi.NewConfig()
	if current := config.Contexts[session.Context]; current != nil {
		current.Namespace, overlay.Contexts[session.Context] = session.Namespace, current
	}
	path, err := session.runtimePath("", ".kubeconfig")
	if err == nil {
		err = clientcmd.WriteToFile(*overlay, path)
	}
	return strings.Join(append([]string{path}, paths...), string(filepath.ListSeparator)), func() { _ = os.Remove(path) }, err
}
