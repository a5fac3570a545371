// Package plan decides what a teardown or a prune deletes, in which order, and what it keeps and why. It makes no request.
package plan

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/inventory"
)

// Object is a live object that a leaving row declares or has on record.
type Object struct {
	// Ref names it as the cluster does: a cluster-scoped object has no namespace.
	Ref  manifest.Ref
	Meta metav1.ObjectMeta
	// Group is the row or Tilt resource that has it, and Level that group's place in the order of dependencies.
	Group string
	Level int
	// Unmarked objects are deleted whoever applied them, as kubectl would.
	Unmarked bool
	// Foreign names the content that others have in an object which existed before the row.
	Foreign []string
	// Ancestors are its owners, at any depth.
	Ancestors []types.UID
	// Aggregates selects the parts of an aggregated ClusterRole.
	Aggregates []metav1.LabelSelector
}

// Input is all that a decision rests on.
type Input struct {
	Objects []Object
	Ownership
	// CRDs and Namespaces say whether objects of those kinds may go.
	CRDs, Namespaces bool
	// InUse holds the CRDs that have instances which stay, by name.
	InUse map[string]Use
	// Staying holds live objects outside the plan, such as attached ones, whose namespaces must stay.
	Staying []manifest.Ref
}

// Cause is the kind of reason for which an object is kept.
type Cause int

// The causes.
const (
	// ByPolicy objects are annotated to be kept.
	ByPolicy Cause = iota + 1
	// Shared objects are declared by somebody who stays.
	Shared
	// Abandoned objects are declared only by projects whose folders are not on this machine.
	Abandoned
	// TakenOver objects were last applied by something else.
	TakenOver
	// Released objects existed before the row, and hold the content of others.
	Released
	// InUse objects are CRDs with instances, and what came with them.
	InUse
	// Supporting objects are InUse for an instance that was kept on purpose.
	Supporting
	// OutOfScope objects are CRDs, which only a full teardown deletes.
	OutOfScope
)

// Kept is an object that stays.
type Kept struct {
	Object
	Cause  Cause
	Reason string
	// Claimants are the rows that declare a Shared or Abandoned object.
	Claimants []inventory.Inventory
	// Heir is the ID of the row that should own the object from now on, if that is to change.
	Heir string
}

// Plan is the decision. Rounds go in order, and the objects of one round together.
type Plan struct {
	Rounds []Round
	Kept   []Kept
}

// Decide puts each object in one round or among the kept, except for namespaces that were not asked for.
func Decide(in Input) Plan {
	var kept []Kept
	var going, namespaces []Object
	for _, object := range in.Objects {
		if object.Ref.GroupKind() == manifest.NamespaceKind {
			namespaces = append(namespaces, object)
		} else if reason, stays := in.Keeps(object); stays {
			kept = append(kept, reason)
		} else {
			going = append(going, object)
		}
	}
	going, inUse := in.splitInUse(going)
	kept = append(kept, inUse...)
	if in.Namespaces {
		for _, namespace := range namespaces {
			if reason, stays := in.keepsNamespace(namespace, kept); stays {
				kept = append(kept, reason)
			} else {
				going = append(going, namespace)
			}
		}
	}
	return Plan{Order(going), kept}
}

// splitInUse takes out the CRDs that have instances. If one of those needs its operator, all that came with the
// CRD stays too, since an operator may not start without all its kinds.
func (in Input) splitInUse(objects []Object) (going []Object, kept []Kept) {
	operators := map[string]Use{}
	for _, object := range objects {
		if use, used := in.useOf(object); used && use.Finalized != nil && !operators[object.Group].Wanted {
			operators[object.Group] = use
		}
	}
	for _, object := range objects {
		use, used := in.useOf(object)
		operator, needed := operators[object.Group]
		cause := InUse
		if used && use.Wanted || operator.Wanted {
			cause = Supporting
		}
		switch {
		case used:
			kept = append(kept, Kept{Object: object, Cause: cause, Reason: use.Reason})
		case needed:
			kept = append(kept, Kept{Object: object, Cause: cause, Reason: fmt.Sprintf("it came with the operator that %s needs", operator.Finalized)})
		default:
			going = append(going, object)
		}
	}
	return going, kept
}

func (in Input) useOf(object Object) (Use, bool) {
	use, used := in.InUse[object.Ref.Name]
	return use, used && object.Ref.GroupKind() == manifest.CRDKind
}

func (in Input) keepsNamespace(namespace Object, kept []Kept) (Kept, bool) {
	if reason, stays := in.Keeps(namespace); stays {
		return reason, true
	}
	holding := func(ref manifest.Ref, cause Cause) Kept {
		return Kept{Object: namespace, Cause: cause, Reason: holds(ref)}
	}
	if i := slices.IndexFunc(in.Staying, func(ref manifest.Ref) bool { return ref.Namespace == namespace.Ref.Name }); i >= 0 {
		return holding(in.Staying[i], Shared), true
	}
	inside := slices.DeleteFunc(slices.Clone(kept), func(k Kept) bool { return k.Ref.Namespace != namespace.Ref.Name })
	if len(inside) == 0 {
		return Kept{}, false
	}
	// It is left for a reason that will pass only if all inside it is.
	i := max(0, slices.IndexFunc(inside, func(k Kept) bool { return !k.Unfinished() }))
	return holding(inside[i].Ref, inside[i].Cause), true
}

func holds(ref manifest.Ref) string { return "it holds " + ref.String() + ", which stays" }

// Unfinished reports whether the object was meant to go, and only a person can decide that it may.
func (k Kept) Unfinished() bool { return k.Cause == InUse || k.Cause == Abandoned }

// Going returns the objects of all rounds.
func (p Plan) Going() []Object {
	var going []Object
	for _, round := range p.Rounds {
		going = append(going, round.Objects...)
	}
	return going
}

// Waiting returns what a group must keep on record, to delete it once its CRDs are out of use.
func (p Plan) Waiting(group string) []manifest.Ref {
	var waiting []manifest.Ref
	for _, kept := range p.Kept {
		if kept.Group == group && (kept.Cause == InUse || kept.Cause == Supporting) {
			waiting = append(waiting, kept.Ref)
		}
	}
	// A record of CRDs alone would stay for good, and keep them from every other project.
	if !slices.ContainsFunc(waiting, func(ref manifest.Ref) bool { return ref.GroupKind() != manifest.CRDKind }) {
		return nil
	}
	return waiting
}
