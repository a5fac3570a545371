package inventory

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/manifest"
)

func readFixture(t *testing.T, path string, into any) {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, into))
}

// The first release's `crdlink apply --name app` wrote these. Do not regenerate them: a new format needs new files.
func TestTheFirstReleasesInventoryOpens(t *testing.T) {
	var item cluster.Item
	readFixture(t, "testdata/inventory-format-1.json", &item)
	got, err := decode(item)
	require.NoError(t, err)
	assert.Equal(t, Owner{Project: "/", Row: "app", Namespace: "store"}, got.Owner)
	assert.Equal(t, "store", got.Home)
	assert.Equal(t, []manifest.Ref{
		{Kind: "ConfigMap", Namespace: "store", Name: "settings"},
		{Kind: "Namespace", Namespace: "store", Name: "store"},
		{Group: "rbac.authorization.k8s.io", Kind: "Role", Namespace: "store", Name: "viewer"},
	}, got.Objects)
	_, _, err = Inventory{}.Inherit(got)
	assert.NoError(t, err, "a row can go on from it")

	var stored, object corev1.ConfigMap
	readFixture(t, "testdata/inventory-format-1.json", &stored)
	readFixture(t, "testdata/object-format-1.json", &object)
	assert.Equal(t, stored.Name, got.Name())
	assert.Equal(t, stored.Labels[label], got.Owner.ID(), "the row finds its inventory")
	assert.Equal(t, object.Annotations[OwnerAnnotation], got.Owner.ID(), "the row knows its object")
}
