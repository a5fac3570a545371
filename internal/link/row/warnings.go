package row

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kube/kinds"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/events"
)

// warnings logs the Warning events about a row, and what the user may not watch. Neither bears on its verdict.
type warnings struct {
	follower *events.Follower
	// The subjects were worked out from these.
	links                     *part
	hook                      types.UID
	toldOfOwned, checkedKinds bool
}

func (r *Row) tellWarnings(ctx context.Context, seen snapshot) {
	m := r.memory
	if forbidden := slices.Compact(slices.Clone(seen.owned.Forbidden)); len(forbidden) > 0 && seen.owned.Err == nil && !seen.owned.Reading && !r.warnings.toldOfOwned {
		r.warnings.toldOfOwned = true
		r.Log("note: you may not watch " + strings.Join(forbidden, ", ") + ", so the row goes on without any that its custom resources own")
	}
	for _, pod := range m.pods.blocking {
		r.applier.Once("warning: " + pod.Ref().String() + " fails with an outdated template, and its StatefulSet will not replace it; delete it, unless its operator does")
	}
	if m.green && !r.warnings.checkedKinds {
		r.warnings.checkedKinds = true
		r.tellOfUnknownKinds(ctx)
	}
	if r.Thorough {
		return
	}
	if r.warnings.links != m.pods.part || r.warnings.hook != m.hooks.awaited.UID {
		r.warnings.links = m.pods.part
		r.warnings.hook = m.hooks.awaited.UID
		r.warnings.follower.Follow(m.subjects())
	}
	news, forbidden := r.warnings.follower.News()
	for _, warning := range news {
		r.Log(fmt.Sprintf("warning: %s: %s: %s", warning.About, warning.Reason, warning.Message))
	}
	if forbidden {
		r.applier.Once("note: you may not watch events, so their warnings are not shown")
	}
}

// tellOfUnknownKinds finds a declaration that is misspelt, and so has no effect, in a group of the row's own.
func (r *Row) tellOfUnknownKinds(ctx context.Context) {
	for _, declared := range r.LinkKinds {
		name, _ := kinds.Parse(declared.Kind) // it has been validated
		if !slices.ContainsFunc(r.memory.objects, func(o object) bool { return o.ref.Group == name.Group }) {
			continue
		}
		if kind, err := r.catalog.Resolve(ctx, name); kinds.Absent(err) || err == nil && !declared.IsAbout(kind) {
			r.applier.Once("note: link_kind names " + declared.Kind + ", and the cluster has no kind or plural of that name; check the spelling")
		}
	}
}

// rarelyWarnedOf are cluster-scoped kinds that most installs have, and that are not worth a watch on the default namespace.
var rarelyWarnedOf = sets.New("rbac.authorization.k8s.io", "apiextensions.k8s.io", "admissionregistration.k8s.io")

func (m *memory) subjects() (subjects events.Subjects) {
	for uid, position := range m.toWatch.roots {
		if ref := m.objects[position].ref; ref.Namespace != "" || !rarelyWarnedOf.Has(ref.Group) && ref.GroupKind() != manifest.NamespaceKind {
			subjects.Add(ref, uid)
		}
	}
	for _, pod := range m.pods.linked {
		subjects.Add(pod.Ref(), pod.Family...)
	}
	for _, object := range m.pods.owned.Objects {
		subjects.Add(object.Ref, object.Family[0])
	}
	if hook := m.hooks.awaited; hook.UID != "" {
		subjects.Add(hook.Ref, hook.UID)
	}
	return subjects
}
