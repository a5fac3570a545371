package apply

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRedactHidesEveryFormOfAKeyOrValue(t *testing.T) {
	request, err := Prepare(object(t, `{apiVersion: v1, kind: Secret, metadata: {name: hunt, labels: {team: zebra}},
  data: {k1: aHVudGVyMg==}, stringData: {k2: "first\nab\"cd", k3: 42, k4: 73625194}, strngData: {k5: typo-value}}`), nil, Options{})
	require.NoError(t, err)
	for text, want := range map[string]string{
		"hunter2 is weak":                  "[redacted] is weak",
		"aHVudGVyMg== and typo-value":      "[redacted] and [redacted]",
		"starts with HUNTE...":             "starts with [redacted]",
		`saw "x\nab" or Zmlyc3QKYWIiY2Q=`:  "saw [redacted] or [redacted]",
		"got {Value:42} and 7.3625194e+07": "got [redacted] and [redacted]",
		"data[k1] is no key for zebra":     "[redacted] is no key for [redacted]",
		`Secret "hunt" needs an owner`:     `Secret "hunt" needs an owner`,
	} {
		assert.Equal(t, want, redact(text, request.body))
	}
}
