package v1alpha1

import (
	"sigs.k8s.io/controller-runtime/pkg/conversion"

	v1 "github.com/crdlink/crdlink/examples/site-operator/api/v1"
)

// ConvertTo fills in a v1 Site.
func (s *Site) ConvertTo(hub conversion.Hub) error {
	stored := hub.(*v1.Site)
	stored.ObjectMeta = s.ObjectMeta
	stored.Spec = v1.SiteSpec{Host: s.Spec.Domain, Image: s.Spec.Server, Replicas: s.Spec.Size}
	stored.Status = s.Status
	return nil
}

// ConvertFrom reads a v1 Site.
func (s *Site) ConvertFrom(hub conversion.Hub) error {
	stored := hub.(*v1.Site)
	s.ObjectMeta = stored.ObjectMeta
	s.Spec = SiteSpec{Domain: stored.Spec.Host, Server: stored.Spec.Image, Size: stored.Spec.Replicas}
	s.Status = stored.Status
	return nil
}
