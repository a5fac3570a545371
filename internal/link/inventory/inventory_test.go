package inventory

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/manifest"
)

var owner = Owner{Project: "/home/me/shop/Tiltfile", Row: "cluster", Namespace: "default"}

func stored(t *testing.T, data string) cluster.Item {
	var item cluster.Item
	require.NoError(t, json.Unmarshal([]byte(`{"metadata": {"name": "crdlink-x", "namespace": "kafka"}, "data": `+data+`}`), &item))
	return item
}

// These literals are in users' clusters. A change here needs a migration.
func TestFormatOneStaysReadable(t *testing.T) {
	got, err := decode(stored(t, `{"format": "1", "project": "/home/me/shop/Tiltfile", "row": "cluster", "namespace": "default",
		"objects": "[{\"group\":\"kafka.strimzi.io\",\"kind\":\"Kafka\",\"namespace\":\"kafka\",\"name\":\"events\"}]"}`))
	require.NoError(t, err)
	assert.Equal(t, Inventory{owner, "kafka", []manifest.Ref{{Group: "kafka.strimzi.io", Kind: "Kafka", Namespace: "kafka", Name: "events"}}, false, "1"}, got)
	assert.Equal(t, "crdlink-031a01fbfc0d8771", got.Name())
}

func TestAnUnreadableInventoryIsNamed(t *testing.T) {
	newer, err := decode(stored(t, `{"format": "2", "objects": "[]"}`))
	require.NoError(t, err, "another project's newer inventory is still a claim")
	_, _, err = Inventory{}.Inherit(newer)
	assert.ErrorContains(t, err, `has format "2"`)
	_, err = decode(stored(t, `{"format": "1", "objects": "["}`))
	assert.ErrorContains(t, err, "kafka/crdlink-x is damaged")
}

func TestAnEditContinuesAnInventoryButAnotherNamespaceDoesNot(t *testing.T) {
	in := func(namespace, name string) manifest.Ref {
		return manifest.Ref{Kind: "ConfigMap", Namespace: namespace, Name: name}
	}
	declare := func(refs ...manifest.Ref) Inventory { return Declare(owner, refs) }
	before := declare(in("alice", "a"), in("alice", "b"), in("shared", "c"), in("", "role"))
	assert.Equal(t, "alice", before.Home)

	assert.True(t, declare(in("alice", "new")).Continues(before))
	assert.True(t, declare(in("shared", "c")).Continues(before))
	assert.True(t, declare(in("", "a"), in("other", "b")).Continues(declare(in("", "a"))))
	assert.False(t, declare(in("bob", "a"), in("bob", "b"), in("shared", "c"), in("", "role")).Continues(before))
	assert.False(t, Declare(Owner{"/elsewhere", "cluster", "default"}, before.Objects).Continues(before))
}
