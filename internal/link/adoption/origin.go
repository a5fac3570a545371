// Package adoption tells an object that a row created from one that was there before it, and finds
// the content of the second kind that belongs to somebody else.
package adoption

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/link/inventory"
)

// These are stored on users' objects, so they must never change.
const (
	// OriginAnnotation says whether a row created an object. It is Unknown for some that the first release applied.
	OriginAnnotation = "crdlink.dev/origin"
	Created          = "created"
	Adopted          = "adopted"
	Unknown          = "unknown"
)

// OriginOf tells whether a live object existed before any row applied it.
func OriginOf(live *metav1.ObjectMeta) string {
	if live.Annotations[inventory.OwnerAnnotation] == "" {
		return Adopted
	}
	if origin, recorded := live.Annotations[OriginAnnotation]; recorded {
		return origin
	}
	// The first release recorded no origin. It certainly created an object that it alone wrote at that second.
	origin := Unknown
	for _, entry := range live.ManagedFields {
		if entry.Subresource != "" || live.CreationTimestamp.Before(entry.Time) {
			continue
		}
		if entry.Manager != cluster.FieldManager {
			return Unknown
		}
		origin = Created
	}
	return origin
}
