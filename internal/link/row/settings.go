package row

import (
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/linkkind"
	"github.com/crdlink/crdlink/internal/link/readiness"
)

// settings is how one object is judged, and which pods are its own. It follows from the object's kind.
type settings struct {
	judge   *readiness.Judge
	awaited bool
	// linked is what link_kind declares, with the object's names filled in.
	linked linkkind.Declaration
}

// settingsOf lets the overrides win over the row's own arguments, and those over link_kind.
func (d *desired) settingsOf(o *object) *settings {
	linked := d.linkKinds.Of(o.kind).For(o.ref)
	builtIn := manifest.BuiltIn(o.kind.Group)
	if !builtIn && d.spec.Ready != "" {
		linked.Ready = nil
	}
	if !builtIn && d.spec.Failed != "" {
		linked.Failed = nil
	}
	options := o.overrides.Or(linked.Options)
	judge, _ := d.judges.For(options, builtIn) // each expression has been compiled before
	return &settings{judge, options.Awaited() && !o.onHost, linked}
}
