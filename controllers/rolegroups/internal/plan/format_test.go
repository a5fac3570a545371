package plan

import (
	"encoding/json"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

// The first release wrote these pods, after one recreation and one update in place.
// Do not regenerate them: a new format needs a new file.
func TestTheFirstReleasesPodsOpen(t *testing.T) {
	text, err := os.ReadFile("testdata/pods-format-1.yaml")
	require.NoError(t, err)
	var pods []*corev1.Pod
	require.NoError(t, yaml.UnmarshalStrict(text, &pods))
	require.Len(t, pods, 2)

	leader := pods[0]
	assert.EqualValues(t, 1, epochOf(leader))
	assert.True(t, complete(pods))
	assert.False(t, complete(pods[:1]), "the size tells that a pod is missing")
	assertReadWhole[baseline](t, leader, baselineAnnotation)
	assertReadWhole[replacement](t, leader, replacedAnnotation)

	input := newSim(t, spec{replicas: 1, size: 2, image: "app:2"}).input()
	input.Pods = pods
	input.Now = leader.CreationTimestamp.Add(24 * time.Hour)
	outcome := Role(input)
	assert.Empty(t, outcome.Steps, "an upgrade would disturb running pods")
	assert.EqualValues(t, 1, outcome.Status.ReadyReplicas)
}

func assertReadWhole[T any](t *testing.T, pod *corev1.Pod, key string) {
	t.Helper()
	read, err := json.Marshal(note[T](pod, key))
	require.NoError(t, err)
	assert.JSONEq(t, pod.Annotations[key], string(read), key)
}
