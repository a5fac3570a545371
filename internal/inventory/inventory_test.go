package inventory

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crdlink/crdlink/internal/cluster"
	"github.com/crdlink/crdlink/internal/manifest"
)

var owner = Owner{Project: "/home/me/shop", Row: "cluster"}

func stored(t *testing.T, data string) cluster.Item {
	var item cluster.Item
	require.NoError(t, json.Unmarshal([]byte(`{"metadata": {"name": "crdlink-x", "namespace": "kafka"}, "data": `+data+`}`), &item))
	return item
}

// These literals are in users' clusters. A change here needs a migration.
func TestFormatOneStaysReadable(t *testing.T) {
	got, err := decode(stored(t, `{"format": "1", "project": "/home/me/shop", "row": "cluster",
		"objects": "[{\"group\":\"kafka.strimzi.io\",\"kind\":\"Kafka\",\"namespace\":\"kafka\",\"name\":\"events\"}]"}`))
	require.NoError(t, err)
	assert.Equal(t, Inventory{owner, "kafka", []manifest.Ref{{Group: "kafka.strimzi.io", Kind: "Kafka", Namespace: "kafka", Name: "events"}}}, got)
	assert.Equal(t, "crdlink-4da30bf84fb4fdff", got.Name())
}

func TestAnUnreadableInventoryIsNamed(t *testing.T) {
	_, err := decode(stored(t, `{"format": "2"}`))
	assert.ErrorContains(t, err, `kafka/crdlink-x has format "2"`)
	_, err = decode(stored(t, `{"format": "1", "objects": "["}`))
	assert.ErrorContains(t, err, "kafka/crdlink-x is damaged")
}

func TestAnEditContinuesAnInventoryButAnotherNamespaceDoesNot(t *testing.T) {
	in := func(namespace, name string) manifest.Ref {
		return manifest.Ref{Kind: "ConfigMap", Namespace: namespace, Name: name}
	}
	declare := func(refs ...manifest.Ref) Inventory { return Declare(owner, refs, "", "default") }
	before := declare(in("alice", "a"), in("alice", "b"), in("shared", "c"), in("", "role"))
	assert.Equal(t, "alice", before.Namespace)

	assert.True(t, declare(in("alice", "new")).Continues(before))
	assert.True(t, declare(in("shared", "c")).Continues(before))
	assert.False(t, declare(in("bob", "a"), in("bob", "b"), in("shared", "c"), in("", "role")).Continues(before))
	assert.False(t, Declare(Owner{"/elsewhere", "cluster"}, before.Objects, "", "default").Continues(before))
}
