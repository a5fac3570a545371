package down

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/tilt"
	"github.com/crdlink/crdlink/internal/tilt/api"
	"github.com/crdlink/crdlink/internal/tilt/load"
)

// Tilt has no hook at the end of a load, so what the rest of a Tiltfile declares can be learnt only by loading it again.

// nestedCommand runs Tilt as the outer one was started, without what its Tiltfile has put in the environment since.
func nestedCommand(ctx context.Context, run tilt.Invocation, args []string) (*exec.Cmd, error) {
	started, err := tilt.ParentProcess()
	if err != nil {
		return nil, err
	}
	marker, err := json.Marshal(map[string]string{"tiltfile": run.Tiltfile, "folder": run.Folder})
	cmd := exec.CommandContext(ctx, run.Executable, args...)
	cmd.Args[0] = run.Argv[0]
	cmd.Dir = started.Dir
	cmd.Env = slices.Concat(started.Env, []string{"CRDLINK_NESTED_LOAD=" + string(marker)})
	return cmd, err
}

// evaluation is what `tilt alpha tiltfile-result` prints. It is complete, but the Tiltfile could tell that it was not `tilt down`.
type evaluation struct {
	Manifests        []evaluatedResource
	EnabledManifests []string
	ConfigFiles      []string
	ObjectSet        map[string]map[string]api.ConfigMap
}

type evaluatedResource struct {
	Name                 string
	ResourceDependencies []string
	DeployTarget         struct {
		YAML      string    `json:"yaml"`
		DeleteCmd *struct{} `json:"deleteCmd"`
	}
}

func evaluate(ctx context.Context, run tilt.Invocation) (*evaluation, error) {
	args := slices.Concat([]string{"alpha", "tiltfile-result", "--file", run.Tiltfile, "--"}, tilt.ParseCommandLine(run.Argv).Arguments)
	cmd, err := nestedCommand(ctx, run, args)
	if err != nil {
		return nil, err
	}
	// This command takes no --namespace, and k8s_namespace() must give the same answer there.
	cmd.Env = append(cmd.Env, "KUBECONFIG="+tilt.PinnedKubeconfig(run.Folder))
	var complaint bytes.Buffer
	cmd.Stderr = &complaint
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("the Tiltfile does not load under `tilt alpha tiltfile-result` (%s)", cmp.Or(tilt.LastLines(complaint.String(), 1), err.Error()))
	}
	var evaluated evaluation
	if err := json.Unmarshal(output, &evaluated); err != nil {
		return nil, fmt.Errorf("the output of `tilt alpha tiltfile-result` is not understood (%w)", err)
	}
	return &evaluated, nil
}

func (e *evaluation) outlines() (map[string]load.Outline, error) {
	outlines := map[string]load.Outline{}
	for _, objects := range e.ObjectSet {
		for _, stored := range objects {
			if stored.Metadata.Labels[api.RoleLabel] != load.RoleRow {
				continue
			}
			o, err := load.DecodeOutline(stored)
			if err != nil {
				return nil, err
			}
			outlines[o.Row] = o
		}
	}
	return outlines, nil
}

// listing is what a Tiltfile declares under `tilt down` itself, by name only.
type listing struct {
	// rows holds the rows' IDs.
	rows    sets.Set[string]
	objects sets.Set[manifest.Ref]
}

// has reports whether the listing holds an object as it is written. Tilt lists no groups, and puts "default" for no namespace.
func (l listing) has(ref manifest.Ref) bool {
	return l.objects.Has(manifest.Ref{Kind: ref.Kind, Namespace: cmp.Or(ref.Namespace, "default"), Name: ref.Name})
}

const listingPreamble = `"crdlink-no-such-object" could be found. Possible objects are:`

var (
	quotedName = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
	fullName   = regexp.MustCompile(`^(.*):([^:]*):([^:]*)$`)
	unescape   = strings.NewReplacer(`\\`, `\`, `\:`, `:`)
)

// listDown runs this very `tilt down` again, so that the Tiltfile cannot tell the two apart. There, the extension
// asks for an object that does not exist. Tilt refuses that once the load has ended, and lists those that do.
func listDown(ctx context.Context, run tilt.Invocation) (listing, error) {
	cmd, err := nestedCommand(ctx, run, run.Argv[1:])
	if err != nil {
		return listing{}, err
	}
	// With any other Tiltfile, nothing would make it fail.
	path := cmp.Or(tilt.ParseCommandLine(run.Argv).File, "Tiltfile")
	if !filepath.IsAbs(path) {
		path = filepath.Join(cmd.Dir, path)
	}
	if realPath(path) != realPath(run.Tiltfile) {
		return listing{}, errors.New("the folder that Tilt was started in cannot be found")
	}
	output, _ := cmd.CombinedOutput() // it is meant to fail
	return parseListing(string(output))
}

func parseListing(output string) (listing, error) {
	_, names, found := strings.Cut(output, listingPreamble)
	if !found {
		return listing{}, fmt.Errorf("the Tiltfile does not load a second time (%s)", tilt.LastLines(output, 1))
	}
	names, _, _ = strings.Cut(names, "\n")
	listed := listing{sets.New[string](), sets.New[manifest.Ref]()}
	for _, quoted := range quotedName.FindAllString(names, -1) {
		text, _ := strconv.Unquote(quoted)
		parts := fullName.FindStringSubmatch(text)
		if parts == nil {
			return listing{}, fmt.Errorf("this Tilt names an object in an unknown way (%s)", quoted)
		}
		ref := manifest.Ref{Name: unescape.Replace(parts[1]), Kind: parts[2], Namespace: parts[3]}
		if ref.Kind == "CrdlinkRow" {
			listed.rows.Insert(strings.TrimPrefix(ref.Name, "row-"))
		} else {
			listed.objects.Insert(ref)
		}
	}
	return listed, nil
}
