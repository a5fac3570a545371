package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAMistakeInASecretIsNotQuotedByTilt(t *testing.T) {
	p := newProject(t, "one-row")
	const json = `{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"p": "hunter2"}}`
	for yaml, want := range map[string]string{
		"blob('{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {p:hunter2}}')": "yaml:1: a key under data or stringData",
		"blob('" + strings.Replace(json, `"p":`, `"p"`, 1) + "')":                              "yaml:1: not valid YAML",
		"'" + json + "'": "wrap it in blob()",
		"'" + strings.Replace(json, "hunter2", strings.Repeat("hunter2", 100), 1) + "'": "wrap it in blob()",
	} {
		p.tiltfile("k8s_link('row', " + yaml + ")")
		output := p.ci("--debug").Fails().Output()
		assert.Contains(t, output, want)
		assert.NotContains(t, output, "hunter2")
	}
}
