// Package display has Tilt stream the logs of a row's pods, forward ports to them and update them live.
package display

import (
	"context"
	"errors"
	"reflect"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/link/pods"
	"github.com/crdlink/crdlink/internal/tilt"
	"github.com/crdlink/crdlink/internal/tilt/api"
)

// logLookBack is how much of the log of a pod that is older than Tilt is shown: enough to see what it is doing.
const logLookBack = time.Minute

// Pods has Tilt stream the logs of a set of pods onto a resource.
type Pods struct {
	*Connection
	// row is the one that keeps the display, and shownOn the resource that gets the logs.
	row, shownOn string
	// shown holds the spec last written under each name.
	shown map[string]api.DiscoverySpec
}

// Pods returns a display that row keeps, for the resource shownOn.
func (c *Connection) Pods(row, shownOn string) *Pods {
	return &Pods{Connection: c, row: row, shownOn: shownOn, shown: map[string]api.DiscoverySpec{}}
}

// ShowLogs watches each pod by its UID, since a discovery's selectors leak across namespaces.
func (d *Pods) ShowLogs(ctx context.Context, linked []pods.Pod) error {
	spec := api.DiscoverySpec{LogStreams: &api.LogStreamTemplate{IgnoreContainers: []string{"istio-init", "istio-proxy", "linkerd-init", "linkerd-proxy"}}}
	for _, pod := range linked {
		// Tilt does much for each change of a pod that it follows, and most come before the first container runs.
		if pod.Started {
			spec.Watches = append(spec.Watches, api.WatchRef{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID})
		}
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
		if !d.mayHaveWritten(ctx, d.row) {
			return nil
		}
		return d.tilt.Remove(ctx, api.Discoveries, meta.Name)
	}
	if err := d.Connect(ctx); err != nil {
		return err
	}
	spec.Cluster = clusterName
	spec.LogStreams.SinceTime = d.logsSince.Load()
	d.markWritten(d.row)
	if d.discovered.Load() {
		return api.Put(ctx, d.tilt, api.Discoveries, meta, spec)
	}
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
		if last.Status.Running != nil {
			d.discovered.Store(true)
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
