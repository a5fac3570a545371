// Package display has Tilt stream the logs of a row's pods, forward ports to them and update them live.
package display

import (
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/crdlink/crdlink/internal/tilt"
	"github.com/crdlink/crdlink/internal/tilt/api"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/link/pods"
)

// clusterName is our own connection. Tilt makes "default" only for a Tiltfile with native
// resources, and one made here under that name would hang a later reload.
const clusterName = "crdlink"

// logLookBack is how much of the log of a pod that is older than Tilt is shown: enough to see what it is doing.
const logLookBack = time.Minute

// Pods has Tilt stream the logs of a set of pods onto a resource.
type Pods struct {
	tilt *api.Client
	// row is the one that keeps the display, and shownOn the resource that gets the logs.
	row, shownOn string

	since *metav1.Time
	// shown holds the spec last written under each name.
	shown map[string]api.DiscoverySpec
}

// NewPods returns a display that row keeps, for the resource shownOn.
func NewPods(tilt *api.Client, row, shownOn string) *Pods {
	return &Pods{tilt: tilt, row: row, shownOn: shownOn, shown: map[string]api.DiscoverySpec{}}
}

// ShowLogs watches each pod by its UID, since a discovery's selectors leak across namespaces.
func (d *Pods) ShowLogs(ctx context.Context, linked []pods.Pod) error {
	spec := api.DiscoverySpec{LogStreams: &api.LogStreamTemplate{IgnoreContainers: []string{"istio-init", "istio-proxy", "linkerd-init", "linkerd-proxy"}}}
	for _, pod := range linked {
		spec.Watches = append(spec.Watches, api.WatchRef{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID})
	}
	return d.discover(ctx, api.MetaFor("crdlink-"+tilt.ShortHash(d.row, d.shownOn), d.row, d.shownOn), spec)
}

func (d *Pods) discover(ctx context.Context, meta metav1.ObjectMeta, spec api.DiscoverySpec) error {
	if shown, written := d.shown[meta.Name]; written && reflect.DeepEqual(shown.Watches, spec.Watches) && reflect.DeepEqual(shown.ExtraSelectors, spec.ExtraSelectors) {
		return nil
	}
	if err := d.write(ctx, meta, spec); err != nil {
		return err
	}
	d.shown[meta.Name] = spec
	return nil
}

func (d *Pods) write(ctx context.Context, meta metav1.ObjectMeta, spec api.DiscoverySpec) error {
	if len(spec.Watches) == 0 {
		return d.tilt.Remove(ctx, api.Discoveries, meta.Name)
	}
	if err := d.Connect(ctx); err != nil {
		return err
	}
	spec.Cluster = clusterName
	spec.LogStreams.SinceTime = d.since
	return d.start(ctx, meta, spec)
}

// start writes a discovery, and writes it afresh if Tilt's controller saw it before it saw the cluster connect.
func (d *Pods) start(ctx context.Context, meta metav1.ObjectMeta, spec api.DiscoverySpec) error {
	for attempt := 0; ; attempt++ {
		var last api.Discovery
		err := api.Put(ctx, d.tilt, api.Discoveries, meta, spec)
		if err == nil {
			err = api.Await(ctx, d.tilt, api.Discoveries, meta.Name, func(seen api.Discovery, exists bool) bool {
				last = seen
				return !exists || seen.Status.Running != nil || seen.Status.Waiting != nil
			})
		}
		if err != nil || last.Status.Waiting == nil {
			return err
		}
		if err := d.tilt.Remove(ctx, api.Discoveries, meta.Name); err != nil || attempt == 3 {
			return errors.Join(errors.New(last.Status.Waiting.Reason), err)
		}
		cluster.Pause(ctx, 100*time.Millisecond)
	}
}

// Connect returns once Tilt has reached the cluster. A discovery made before that stays dead.
func (d *Pods) Connect(ctx context.Context) error {
	if d.since != nil {
		return nil
	}
	var running api.Session
	if err := d.tilt.Get(ctx, api.Sessions, "", "Tiltfile", &running); err != nil {
		return err
	}
	var spec api.ClusterSpec
	spec.Connection.Kubernetes.Context, spec.Connection.Kubernetes.Namespace = d.tilt.Session.Context, d.tilt.Session.Namespace
	err := d.tilt.Create(ctx, api.Clusters, "", api.Object[api.ClusterSpec]{TypeMeta: api.TypeOf(api.Clusters), Metadata: metav1.ObjectMeta{Name: clusterName}, Spec: spec})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	var status api.Cluster
	err = api.Await(ctx, d.tilt, api.Clusters, clusterName, func(seen api.Cluster, _ bool) bool {
		status = seen
		return seen.Status.ConnectedAt != nil || seen.Status.Error != ""
	})
	if err != nil {
		return err
	}
	if status.Status.ConnectedAt == nil {
		// Tilt does not try again by itself.
		return errors.Join(errors.New(status.Status.Error), d.tilt.Remove(ctx, api.Clusters, clusterName))
	}
	d.since = &metav1.Time{Time: running.Status.StartTime.Add(-logLookBack)}
	return nil
}
