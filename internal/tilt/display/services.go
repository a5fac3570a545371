package display

import (
	"cmp"
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/ports"
)

// Services watches those that ports are forwarded to, from when each is first asked for.
type Services struct {
	ctx     context.Context // bounds the watches
	client  *cluster.Client
	changed func()
	watched map[manifest.Ref]watchedService
}

type watchedService struct {
	service   *cluster.Cache[corev1.Service]
	endpoints *cluster.Cache[discoveryv1.EndpointSlice]
}

// NewServices returns a set that calls changed whenever a destination may have changed.
func NewServices(ctx context.Context, client *cluster.Client, changed func()) *Services {
	return &Services{ctx, client, changed, map[manifest.Ref]watchedService{}}
}

func (s *Services) destination(wanted ports.Forward, ref manifest.Ref, current types.UID) (ports.Destination, error) {
	watched, started := s.watched[ref]
	if !started {
		query := cluster.Query{Resource: cluster.Services, Namespace: ref.Namespace, Fields: cluster.Named(ref.Name)}
		watched.service = cluster.Watch(s.ctx, s.client, query, cluster.Decode[corev1.Service], s.changed)
		query = cluster.Query{Resource: cluster.EndpointSlices, Namespace: ref.Namespace, Labels: discoveryv1.LabelServiceName + "=" + ref.Name}
		watched.endpoints = cluster.Watch(s.ctx, s.client, query, cluster.Decode[discoveryv1.EndpointSlice], s.changed)
		s.watched[ref] = watched
	}
	service := watched.service.Get(ref.Namespace, ref.Name)
	endpoints, err := watched.endpoints.Items()
	if err := cmp.Or(service.Err, err); err != nil {
		return ports.Destination{}, err
	}
	if !service.Found {
		return ports.Destination{}, errors.New(ref.String() + " does not exist")
	}
	return wanted.ToService(service.Item, endpoints, current)
}
