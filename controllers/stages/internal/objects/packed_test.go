package objects

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func anyJSON(depth int) *rapid.Generator[any] {
	choices := []*rapid.Generator[any]{
		rapid.String().AsAny(), rapid.StringOf(rapid.RuneFrom([]rune(`"\{}[],: <` + "\n\x00\u2028😀"))).AsAny(),
		rapid.Int64().AsAny(), rapid.Float64().AsAny(), rapid.Bool().AsAny(), rapid.Just[any](nil),
	}
	if depth > 0 {
		inner := anyJSON(depth - 1)
		choices = append(choices, rapid.SliceOfN(inner, 0, 4).AsAny(), rapid.MapOfN(rapid.String(), inner, 0, 4).AsAny())
	}
	return rapid.OneOf(choices...)
}

func TestUnpackAgreesWithDecode(t *testing.T) {
	values := anyJSON(3)
	rapid.Check(t, func(t *rapid.T) {
		metadata := map[string]any{"name": "web", "uid": "u", "resourceVersion": "7", "annotations": values.Draw(t, "annotations")}
		if rapid.Bool().Draw(t, "managed") {
			metadata["managedFields"] = []any{"bulky", values.Draw(t, "managedFields")}
		}
		fields := map[string]any{"apiVersion": "v1", "kind": "Pod", "data": values.Draw(t, "data"), "metadata": metadata, "status": values.Draw(t, "status")}
		data, err := json.Marshal(fields)
		if rapid.Bool().Draw(t, "indented") {
			data, err = json.MarshalIndent(fields, "", " ")
		}
		require.NoError(t, err)
		want, err := Decode(data)
		require.NoError(t, err)
		packed, err := Pack(Pods, data)
		require.NoError(t, err)
		assert.Equal(t, want, packed.Unpack())
		assert.Equal(t, "7", packed.ResourceVersion)
		assert.NotContains(t, packed.text, "bulky")
	})
}

func TestPackRefusesWhatIsNotAnObject(t *testing.T) {
	for _, text := range []string{"", "null", "[]", `{"metadata": {"name": "cut`, "<html>"} {
		_, err := Pack(Pods, []byte(text))
		assert.Error(t, err, text)
	}
}
