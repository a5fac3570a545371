package apply

import "github.com/tidwall/gjson"

// isTrimmed reports whether a stored object lacks any of the content that was written.
func isTrimmed(written, stored []byte) bool {
	have := gjson.ParseBytes(stored).Map()
	for name, value := range gjson.ParseBytes(written).Map() {
		if name != "metadata" && name != "status" && lacks(have[name], value) {
			return true
		}
	}
	return false
}

func lacks(stored, written gjson.Result) bool {
	switch {
	case written.Type == gjson.Null:
		return false
	case !stored.Exists():
		return true
	case written.IsObject():
		have := stored.Map()
		for name, value := range written.Map() {
			if lacks(have[name], value) {
				return true
			}
		}
	case written.IsArray():
		have := stored.Array()
		for i, value := range written.Array() {
			if i >= len(have) || lacks(have[i], value) {
				return true
			}
		}
	}
	return false
}
