package tilt

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTiltsCommandLine(t *testing.T) {
	t.Setenv("TILT_PORT", "")
	t.Setenv("TILT_HOST", "")
	for argv, want := range map[string]CommandLine{
		"tilt up":                                     {Port: "10350"},
		"tilt up --stream --port 1":                   {Port: "1"},
		"tilt -d ci --port=0 --host 0.0.0.0":          {Port: "0", Host: "0.0.0.0"},
		"tilt down -f x --namespace n a -- --port 2":  {Port: "10350", File: "x", Namespace: "n", Arguments: []string{"a", "--port", "2"}},
		"tilt down --delete-namespaces a --context c": {Port: "10350", DeleteNamespaces: true, Arguments: []string{"a"}},
		"tilt down --delete-volumes a -v b":           {Port: "10350", Arguments: []string{"a", "b"}},
	} {
		assert.Equal(t, want, ParseCommandLine(strings.Fields(argv)), argv)
	}
}
