package stages

import _ "embed"

//go:embed builtin/storage.yaml
var builtinStorage []byte

// WithSimulatedStorage adds the built-in Stages that give claims a volume. They answer claims of every storage class,
// so they are only for a cluster that has no real storage.
func (s Set) WithSimulatedStorage() Set {
	s.storage = true
	return s
}
