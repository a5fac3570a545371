package readiness

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"
)

func TestWords(t *testing.T) {
	for want, phases := range map[class][]string{
		bad:     {"ErrImagePull", "CREATE_FAILED", "timed out", "ReadyButDegraded", "TLSError"},
		busy:    {"NotReady", "NOTREADY", "not yet available", "WaitingForPodsReady", "OutOfSync", "UpgradeRunning", "Setting up primary", "New"},
		good:    {"Running", "HEALTH_OK", "UpToDate", "ProvisioningSucceeded", "ReadyWithNoErrors", "ReadyWithWarnings", "Enabled"},
		neutral: {"", "NoErrors", "Purple", "Initialized", "Terror"},
	} {
		for _, phase := range phases {
			assert.Equal(t, want, classOfPhase(phase), phase)
		}
	}
}

func TestUnversioned(t *testing.T) {
	for _, c := range []struct {
		kind, object string
		want         bool
	}{
		{"Widget.example.com", "status: {phase: Ready}", true},
		{"Widget.example.com", "status: {phase: Ready, observedGeneration: 5d8f}", true},
		{"Widget.example.com", "status: {phase: Ready, observedGeneration: '5848'}", true},
		{"Widget.example.com", "status: {phase: Ready, observedGeneration: 2}", false},
		{"Widget.example.com", "status: {conditions: [{type: Ready, status: 'True', observedGeneration: 2}]}", false},
		{"Widget.example.com", "status: {}", false},
		{"Kafka.kafka.strimzi.io", "status: {conditions: [Ready=True]}", true},
		{"Job.batch", "status: {conditions: [Complete=True]}", false},
	} {
		obj := object(t, c.kind, c.object)
		obj.SetGeneration(2)
		assert.Equal(t, c.want, (&Judge{}).Object(obj, nil).Unversioned, c.object)
	}
}

func TestAPodOnItsWayOutOrBehindIsNotReady(t *testing.T) {
	status := corev1.PodStatus{ObservedGeneration: 1, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
	assert.Equal(t, Ready, Pod(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Generation: 1}, Status: status}).Verdict)
	assert.Equal(t, Waiting, Pod(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Generation: 2}, Status: status}).Verdict)
	assert.Equal(t, Waiting, Pod(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: &metav1.Time{}}, Status: status}).Verdict)
}

func TestMessagesAreOneBoundedLine(t *testing.T) {
	obj := object(t, "Widget.example.com", `status: {phase: Failed, message: "\e[31mred\e[0m\r\n\tnext \u202e`+strings.Repeat("é", 5000)+`"}`)
	message := (&Judge{}).Object(obj, nil).Message
	assert.Regexp(t, `^phase=Failed: \\x1b\[31mred\\x1b\[0m next \\u202eé+…$`, message)
	assert.Equal(t, maxMessage, utf8.RuneCountInString(message))
}

func TestAConditionWithoutWordsIsStillNamed(t *testing.T) {
	result := (&Judge{}).Object(object(t, "Deployment.apps", "status: {conditions: [ReplicaFailure=True]}"), nil)
	assert.Equal(t, Failing, result.Verdict)
	assert.Contains(t, result.Message, "ReplicaFailure")
}

func TestJudgingInParallel(t *testing.T) {
	judge, err := judgeWith("", ".status.doomed")
	require.NoError(t, err)
	all := fixtures(t, "ruled")
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for _, f := range all {
				assert.Equal(t, f.want, judge.Object(f.object, nil).Verdict, f.name)
			}
		})
	}
	group.Wait()
}

var oddValues = []any{
	nil, true, false, "", "True", "Ready", "1/x", "a\nb\x00", int64(-1), int64(0), int64(1) << 62, 1.5, 1e300,
	[]any{}, []any{nil, "x", int64(1), []any{}}, []any{map[string]any{"type": int64(1)}}, map[string]any{}, map[string]any{"": nil, "state": []any{"x"}},
}

// scramble copies a value, with some of its parts swapped for values of other shapes.
func scramble(t *rapid.T, value any) any {
	if rapid.IntRange(0, 7).Draw(t, "swap") == 7 {
		return rapid.SampledFrom(oddValues).Draw(t, "odd")
	}
	switch v := value.(type) {
	case map[string]any:
		copied := map[string]any{}
		for _, key := range slices.Sorted(maps.Keys(v)) {
			copied[key] = scramble(t, v[key])
		}
		return copied
	case []any:
		var copied []any
		for _, item := range v {
			copied = append(copied, scramble(t, item))
		}
		return copied
	}
	return value
}

func TestPropertiesOfOddObjects(t *testing.T) {
	all := fixtures(t, "*")
	alwaysReady, err := judgeWith("true", "")
	require.NoError(t, err)
	rapid.Check(t, func(t *rapid.T) {
		judge := rapid.SampledFrom([]*Judge{{}, {}, {withoutRules: true}, alwaysReady}).Draw(t, "judge")
		contract := rapid.SampledFrom([]*Contract{nil, {}, {possible: true}}).Draw(t, "contract")
		for range 40 {
			source := all[rapid.IntRange(0, len(all)-1).Draw(t, "fixture")].object
			obj := &unstructured.Unstructured{Object: map[string]any{"apiVersion": source.GetAPIVersion(), "kind": source.GetKind()}}
			for _, key := range []string{"metadata", "spec", "status"} {
				obj.Object[key] = scramble(t, source.Object[key])
			}
			checkProperties(t, judge, obj, contract)
		}
	})
}

func FuzzObject(f *testing.F) {
	for _, seed := range fixtures(f, "*") {
		encoded, err := json.Marshal(seed.object.Object)
		require.NoError(f, err)
		f.Add(encoded)
	}
	f.Fuzz(func(t *testing.T, encoded []byte) {
		var content map[string]any
		if json.Unmarshal(encoded, &content) != nil || content == nil {
			t.Skip("not an object")
		}
		checkProperties(t, &Judge{}, &unstructured.Unstructured{Object: content}, nil)
	})
}

func checkProperties(t require.TestingT, judge *Judge, obj *unstructured.Unstructured, contract *Contract) {
	before := obj.DeepCopy()
	result := judge.Object(obj, contract)
	require.Equal(t, before, obj, "the object was changed")
	require.Equal(t, result, judge.Object(obj, contract), "the verdict is not repeatable")
	require.Contains(t, []Verdict{Ready, Waiting, Failing, Failed, Unknown}, result.Verdict)
	require.NotEmpty(t, result.Message, "%s: %v", result.Verdict, obj.Object)
	require.LessOrEqual(t, utf8.RuneCountInString(result.Message), maxMessage)
	require.False(t, strings.ContainsFunc(result.Message, unicode.IsControl), "%q", result.Message)

	deleted := obj.DeepCopy()
	deleted.Object["metadata"] = map[string]any{"deletionTimestamp": "2026-01-01T00:00:00Z"}
	require.Equal(t, Waiting, judge.Object(deleted, contract).Verdict, "a deleted object")

	// Its controller never moves such a budget's observedGeneration.
	if budgetCannotCount(obj.GroupVersionKind().GroupKind(), obj.Object) {
		return
	}
	stale := obj.DeepCopy()
	stale.Object["metadata"] = map[string]any{"generation": int64(5)}
	status := map[string]any{}
	maps.Copy(status, fields(stale.Object).child("status"))
	status["observedGeneration"], stale.Object["status"] = int64(4), status
	require.Equal(t, Waiting, judge.Object(stale, contract).Verdict, "a stale object")
}
