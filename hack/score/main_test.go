package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func score(t *testing.T, cases string) (string, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "cases.jsonl")
	require.NoError(t, os.WriteFile(path, []byte(cases), 0o600))
	var out strings.Builder
	err := run([]string{"-misses", path}, &out)
	return out.String(), err
}

func TestScore(t *testing.T) {
	out, err := score(t, "\ufeff"+`{"label": "Healthy", "object": {"apiVersion": "flagger.app/v1", "kind": "Canary", "status": {"phase": "Initialized"}}}
{"label": "Degraded", "object": {"apiVersion": "example.com/v1", "kind": "Widget", "status": {"phase": "Ready"}}}

{"label": "Progressing", "object": {"apiVersion": "example.com/v1", "kind": "Widget"}}`)
	require.NoError(t, err)
	assert.Regexp(t, `with built-in rules +all +66.7% \(2/3\) +50.0% \(1/2\) +0.0% \(0/1\)`, out)
	assert.Regexp(t, `generic rules only +all +33.3% \(1/3\) +50.0% \(1/2\) +100.0% \(1/1\)`, out)
	assert.Contains(t, out, "case 2, Widget.example.com, labelled Degraded, judged ready")
}

func TestBadCasesAreRefused(t *testing.T) {
	for cases, says := range map[string]string{"": "holds no cases", "{}": "case 1: it needs a label", `{"label": "x", "object": {}} nonsense`: "case 2"} {
		_, err := score(t, cases)
		assert.ErrorContains(t, err, says)
	}
}
