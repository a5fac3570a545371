package tilt

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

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
	ConfigFiles      []string
	ObjectSet        map[string]map[string]configMap
}

// evaluate loads the Tiltfile to its end in a second Tilt, since the first has no hook there.
func evaluate(ctx context.Context, tilt invocation) (evaluation, error) {
	var evaluated evaluation
	args := []string{"alpha", "tiltfile-result", "--file", tilt.Tiltfile}
	if tilt.Context != "" {
		args = append(args, "--context", tilt.Context)
	}
	nested := exec.CommandContext(ctx, tilt.Executable, slices.Concat(args, []string{"--"}, parseCommandLine(tilt.Argv).arguments)...)
	kubeconfig, remove, err := withNamespace(tilt.session())
	if err != nil {
		return evaluated, err
	}
	defer remove()
	var complaint bytes.Buffer
	nested.Env, nested.Stderr = append(os.Environ(), "KUBECONFIG="+kubeconfig), &complaint
	output, err := nested.Output()
	if err != nil {
		return evaluated, fmt.Errorf("nothing was deleted, since Tilt refuses the Tiltfile or its arguments (%w):\n%s", err, strings.TrimSpace(complaint.String()))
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

var quotedDown = regexp.MustCompile(`["']down["']`)

// branchesOnDown returns a file that may make the Tiltfile declare other things under `tilt down` than in the second Tilt,
// where config.tilt_subcommand is neither "up", "ci" nor "down". Leaving a database out of `tilt down` is often done so.
func branchesOnDown(files []string) string {
	asking, compared := "", false
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil || bytes.HasPrefix(text, []byte(ownStarlark)) {
			continue
		}
		if asking == "" && bytes.Contains(text, []byte("tilt_subcommand")) {
			asking = file
		}
		compared = compared || quotedDown.Match(text)
	}
	if !compared {
		return ""
	}
	return asking
}

// ownStarlark starts the one file of the extensions that asks for the subcommand.
const ownStarlark = `"""Finds the crdlink helper`
