package cluster

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/watch"
	"pgregory.net/rapid"
)

// plainItem is an Item as encoding/json alone reads it.
type plainItem Item

func (i *plainItem) UnmarshalJSON(data []byte) error {
	i.Raw = bytes.Clone(data)
	return json.Unmarshal(data, &struct{ Metadata *Meta }{&i.Meta})
}

type plainEvent struct {
	Type   watch.EventType
	Object plainItem
}

func TestEventsAreReadAsEncodingJSONReadsThem(t *testing.T) {
	text := rapid.StringOf(rapid.RuneFrom([]rune(`"\{}[],: <a` + "\n😀")))
	rapid.Check(t, func(t *rapid.T) {
		var stream []byte
		for range 3 {
			event := map[string]any{"type": "MODIFIED", "object": map[string]any{
				"data": strings.Repeat(text.Draw(t, "data"), rapid.SampledFrom([]int{1, 2000}).Draw(t, "repeats")),
				"metadata": map[string]any{
					"name": text.Draw(t, "name"), "namespace": "ns", "uid": "u", "resourceVersion": "7",
					"labels":            rapid.MapOf(text, text).Draw(t, "labels"),
					"finalizers":        rapid.SliceOf(text).Draw(t, "finalizers"),
					"ownerReferences":   []any{map[string]any{"name": "owner"}},
					"deletionTimestamp": rapid.SampledFrom([]any{nil, "2024-01-02T03:04:05Z"}).Draw(t, "deleted"),
				},
			}}
			data, err := json.Marshal(event)
			if rapid.Bool().Draw(t, "indented") {
				data, err = json.MarshalIndent(event, "", " ")
			}
			require.NoError(t, err)
			stream = append(stream, data...)
			stream = append(stream, rapid.SampledFrom([]string{"", "\n", "\r\n "}).Draw(t, "separator")...)
		}
		decoder := json.NewDecoder(bytes.NewReader(stream))
		events := newEventReader(iotest.HalfReader(bytes.NewReader(stream)))
		for range 3 {
			var want plainEvent
			require.NoError(t, decoder.Decode(&want))
			kind, item, err := events.next()
			require.NoError(t, err)
			assert.Equal(t, want, plainEvent{kind, plainItem(item)})
		}
		_, _, err := events.next()
		assert.ErrorIs(t, err, io.EOF)
	})
}

func TestMalformedEventsAreRefused(t *testing.T) {
	for _, text := range []string{
		`<html>`, `[]`, `{"type": "ADDED", "object": {"metadata": {}`, `{"type": "ADDED", "object": {]}}`,
		`{"type": "ADDED", "object": 1}`, `{"type": "ADDED", "object": {"metadata": {"name": 1}}}`,
	} {
		_, _, err := newEventReader(strings.NewReader(text)).next()
		assert.Error(t, err, text)
	}
}

// endless repeats a text.
type endless struct {
	text   string
	offset int
}

func (e *endless) Read(into []byte) (int, error) {
	n := copy(into, e.text[e.offset:])
	e.offset = (e.offset + n) % len(e.text)
	return n, nil
}

func BenchmarkReadEvent(b *testing.B) {
	// About the size and shape of a running pod.
	managed := strings.Repeat(`{"manager":"kwok","fieldsV1":{"f:status":{"f:conditions":{".":{},"f:type":{}}}}},`, 20)
	conditions := strings.Repeat(`{"type":"Ready","status":"True","lastTransitionTime":"2024-01-02T03:04:05Z"},`, 20)
	event := fmt.Sprintf(`{"type":"MODIFIED","object":{"metadata":{"name":"web","namespace":"ns","uid":"u","resourceVersion":"7",`+
		`"labels":{"app":"web"},"managedFields":[%s{}]},"status":{"conditions":[%s{}]}}}`+"\n", managed, conditions)
	b.Run("eventReader", func(b *testing.B) {
		events := newEventReader(&endless{text: event})
		for b.Loop() {
			_, _, err := events.next()
			require.NoError(b, err)
		}
	})
	b.Run("json.Decoder", func(b *testing.B) {
		decoder := json.NewDecoder(&endless{text: event})
		for b.Loop() {
			require.NoError(b, decoder.Decode(&plainEvent{}))
		}
	})
}
