package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/extensions/crdlink"
	"github.com/crdlink/crdlink/internal/testenv"
)

func TestEveryProgramTellsItsVersion(t *testing.T) {
	n := newNewcomer(t)
	programs, err := filepath.Glob(filepath.Join(testenv.Root(), "cmd", "*", "main.go"))
	require.NoError(t, err)
	require.NotEmpty(t, programs)
	for _, source := range programs {
		program := filepath.Base(filepath.Dir(source))
		assert.Equal(t, program+" version "+crdlink.Version()+"\n", n.run(testenv.Binary(t, program), "--version"))
	}
}

func TestShellCompletion(t *testing.T) {
	n := newNewcomer(t)
	for _, program := range []string{"crdlink", "crdlink-sandbox", "crdlink-controllers", "fake-github"} {
		n.link(testenv.Binary(t, program))
		for _, shell := range []string{"zsh", "fish"} {
			assert.Contains(t, n.run(program, "completion", shell), shell+" completion for "+program)
		}
		assert.Contains(t, n.run("bash", "-c", `eval "$("$0" completion bash)" && complete -p "$0"`, program), "-F __start_"+program)
	}

	n.write(".kube/config", "contexts: [{name: kind}, {name: dev}]")
	n.write("other.yaml", "contexts: [{name: other}]")
	n.write("sandboxes/blue/format", "")
	n.env = append(n.env, "CRDLINK_SANDBOX_HOME="+n.path("sandboxes"))
	for typed, want := range map[string]string{
		"crdlink ap":               "apply",
		"crdlink ti":               "",
		"crdlink status -o ":       "table json",
		"crdlink apply --context ": "dev kind",
		"crdlink wait --kubeconfig other.yaml --context ":   "other",
		"crdlink wait --kubeconfig missing.yaml --context ": "",
		"crdlink-sandbox kube":                              "kubeconfig",
		"crdlink-sandbox down --name ":                      "blue",
		"crdlink-controllers --context ":                    "dev kind",
		"crdlink-controllers --controllers stages,runners,": "stages,runners,cert-manager-stand-in stages,runners,nodereadiness stages,runners,rolegroups",
		"fake-github status --output ":                      "text json",
	} {
		words := strings.Split(typed, " ")
		// This is what the shells' scripts ask. A line with a colon ends the values.
		values, _, _ := strings.Cut(n.run(append([]string{words[0], "__completeNoDesc"}, words[1:]...)...), ":")
		assert.Equal(t, want, strings.Join(strings.Fields(values), " "), typed)
	}
}
