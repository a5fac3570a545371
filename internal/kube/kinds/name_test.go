package kinds

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]Name{
		"Kafka.kafka.strimzi.io":     {Group: "kafka.strimzi.io", Kind: "Kafka"},
		"kafkas.v1.kafka.strimzi.io": {Group: "kafka.strimzi.io", Kind: "kafkas", Version: "v1"},
		"things.v1.io":               {Group: "v1.io", Kind: "things"},
		"deployments.apps":           {Group: "apps", Kind: "deployments"},
		"deploy":                     {Kind: "deploy", AnyGroup: true},
	} {
		got, err := Parse(text)
		assert.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for _, text := range []string{"", ".strimzi.io", "kafka.strimzi.io/Kafka", "Kafka.Strimzi.io", "Kafka.strimzi", "Kafka kafka.strimzi.io", "Kafka..io"} {
		_, err := Parse(text)
		assert.ErrorContains(t, err, "is not a kind", text)
	}
}
