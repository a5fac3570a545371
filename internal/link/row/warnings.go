package row

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/events"
)

// warnings logs the Warning events about a row, and what the user may not watch. Neither bears on its verdict.
type warnings struct {
	follower *events.Follower
	// The subjects were worked out from these.
	links       *part
	hook        types.UID
	toldOfOwned bool
}

func (r *Row) tellWarnings(seen snapshot) {
	m := r.memory
	if forbidden := slices.Compact(slices.Clone(seen.owned.Forbidden)); len(forbidden) > 0 && seen.owned.Err == nil && !seen.owned.Reading && !r.warnings.toldOfOwned {
		r.warnings.toldOfOwned = true
		r.Log("note: you may not watch " + strings.Join(forbidden, ", ") + ", so any that the row's custom resources own are not judged")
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
