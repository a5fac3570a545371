package plan

import (
	"fmt"

	"github.com/crdlink/crdlink/internal/kube/manifest"
)

// Instance is a custom resource that outlived the drain.
type Instance struct {
	Object
	// OwnersGone is set if the garbage collector will take it.
	OwnersGone bool
}

// Use says why a CRD is still needed. Its zero value says that it is not.
type Use struct {
	Reason string
	// Finalized is an instance whose finalizer needs the operator, if there is one.
	Finalized *manifest.Ref
	// Wanted is set if an instance was kept on purpose, so that nobody is told to delete the CRD.
	Wanted bool
}

// UseBy says whether a CRD with these instances is still needed.
func (in Input) UseBy(instances []Instance) Use {
	var use Use
	var remaining []manifest.Ref
	for _, instance := range instances {
		kept, stays := in.keepsInstance(instance.Object)
		use.Wanted = use.Wanted || stays && !kept.Unfinished()
		if NeedsOperator(instance.Meta.Finalizers) && kept.Cause != ByPolicy && use.Finalized == nil {
			use.Finalized = &instance.Ref
		}
		if stays || !instance.OwnersGone {
			remaining = append(remaining, instance.Ref)
		}
	}
	switch {
	case use.Finalized != nil:
		use.Reason = fmt.Sprintf("%s still exists, and its finalizer needs the operator", use.Finalized)
	case len(remaining) == 1:
		use.Reason = fmt.Sprintf("%s still exists", remaining[0])
	case len(remaining) > 1:
		use.Reason = fmt.Sprintf("%s and %d more still exist", remaining[0], len(remaining)-1)
	}
	return use
}

// keepsInstance prefers the plan's own reading of an object, which knows whose it is and what it holds.
func (in Input) keepsInstance(instance Object) (Kept, bool) {
	for _, object := range in.Objects {
		if object.Ref == instance.Ref {
			return in.Keeps(object)
		}
	}
	return in.Keeps(instance)
}
