package main

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/testenv"
)

func TestNoPublicNameVanishes(t *testing.T) {
	mains, err := filepath.Glob(filepath.Join(testenv.Root(), "cmd", "*", "main.go"))
	require.NoError(t, err)
	for _, path := range mains {
		testenv.Binary(t, filepath.Base(filepath.Dir(path)))
	}
	current, err := publicNames(testenv.Root())
	require.NoError(t, err)
	listed, err := readList("names.txt")
	require.NoError(t, err)

	for _, name := range sets.List(listed.Difference(current)) {
		assert.Fail(t, "gone: "+name, "Users rely on it. Bring it back, and leave its line in names.txt. A new Starlark argument goes last.")
	}
	for _, name := range sets.List(current.Difference(listed)) {
		assert.Fail(t, "new: "+name, "If it is meant to stay for good, add it with `make build && go run ./hack/publicnames`.")
	}
}
