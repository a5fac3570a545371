package tilt

import (
	"context"
	"errors"
	"reflect"
	"time"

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

// podDisplay has Tilt stream the logs of a set of pods onto a resource.
type podDisplay struct {
	tilt *api
	// row is the one that keeps the display, and shownOn the resource that gets the logs.
	row, shownOn string

	since *metav1.Time
	// shown holds the spec last written under each name.
	shown map[string]discoverySpec
}

func newPodDisplay(tilt *api, row, shownOn string) *podDisplay {
	return &podDisplay{tilt: tilt, row: row, shownOn: shownOn, shown: map[string]discoverySpec{}}
}

// showPods keeps Tilt's log streams and port-forwards on the row's pods.
func (h *helper) showPods(ctx context.Context, changed cluster.Signal) {
	display := newPodDisplay(h.tilt, h.Row, h.Row)
	forwarder := &forwarder{display: display, wanted: h.Forwards, log: h.log}
	_ = display.connect(ctx) // a head start; an error will recur where it matters
	lastError := ""
	for changed.Wait(ctx) {
		state := h.latest()
		if len(state.Pods) == 0 && !state.Settled() {
			continue // keep what an earlier helper showed
		}
		err := display.showLogs(ctx, state.Pods)
		if err == nil {
			err = forwarder.update(ctx, state)
		}
		if err == nil && len(h.Images) > 0 {
			err = h.showToLiveUpdate(ctx, display, state.Pods)
		}
		if err == nil || ctx.Err() != nil {
			lastError = ""
			continue
		}
		if err.Error() != lastError {
			lastError = err.Error()
			h.log("warning: cannot show the pods in Tilt: " + lastError)
		}
		time.AfterFunc(time.Second, changed.Notify)
	}
}

// showLogs watches each pod by its UID, since a discovery's selectors leak across namespaces.
func (d *podDisplay) showLogs(ctx context.Context, linked []pods.Pod) error {
	spec := discoverySpec{LogStreams: &logStreamTemplate{IgnoreContainers: []string{"istio-init", "istio-proxy", "linkerd-init", "linkerd-proxy"}}}
	for _, pod := range linked {
		spec.Watches = append(spec.Watches, watchRef{pod.Namespace, pod.Name, pod.UID})
	}
	return d.discover(ctx, metaFor("crdlink-"+shortHash(d.row, d.shownOn), d.row, d.shownOn), spec)
}

func (d *podDisplay) discover(ctx context.Context, meta metav1.ObjectMeta, spec discoverySpec) error {
	if shown, written := d.shown[meta.Name]; written && reflect.DeepEqual(shown.Watches, spec.Watches) && reflect.DeepEqual(shown.ExtraSelectors, spec.ExtraSelectors) {
		return nil
	}
	var err error
	if len(spec.Watches) == 0 {
		err = d.tilt.remove(ctx, discoveries, meta.Name)
	} else if err = d.connect(ctx); err == nil {
		spec.Cluster, spec.LogStreams.SinceTime = clusterName, d.since
		err = d.start(ctx, meta, spec)
	}
	if err == nil {
		d.shown[meta.Name] = spec
	}
	return err
}

// start writes a discovery, and writes it afresh if Tilt's controller saw it before it saw the cluster connect.
func (d *podDisplay) start(ctx context.Context, meta metav1.ObjectMeta, spec discoverySpec) error {
	for attempt := 0; ; attempt++ {
		var last discovery
		err := put(ctx, d.tilt, discoveries, meta, spec)
		if err == nil {
			err = await(ctx, d.tilt, discoveries, meta.Name, func(seen discovery, exists bool) bool {
				last = seen
				return !exists || seen.Status.Running != nil || seen.Status.Waiting != nil
			})
		}
		if err != nil || last.Status.Waiting == nil {
			return err
		}
		if err := d.tilt.remove(ctx, discoveries, meta.Name); err != nil || attempt == 3 {
			return errors.Join(errors.New(last.Status.Waiting.Reason), err)
		}
		cluster.Pause(ctx, 100*time.Millisecond)
	}
}

// connect returns once Tilt has reached the cluster. A discovery made before that stays dead.
func (d *podDisplay) connect(ctx context.Context) error {
	if d.since != nil {
		return nil
	}
	var running tiltSession
	if err := d.tilt.Get(ctx, sessions, "", "Tiltfile", &running); err != nil {
		return err
	}
	var spec clusterSpec
	spec.Connection.Kubernetes.Context, spec.Connection.Kubernetes.Namespace = d.tilt.session.Context, d.tilt.session.Namespace
	err := d.tilt.Create(ctx, clusters, "", object[clusterSpec]{typeOf(clusters), metav1.ObjectMeta{Name: clusterName}, spec})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	var status tiltCluster
	err = await(ctx, d.tilt, clusters, clusterName, func(seen tiltCluster, _ bool) bool {
		status = seen
		return seen.Status.ConnectedAt != nil || seen.Status.Error != ""
	})
	if err != nil {
		return err
	}
	if status.Status.ConnectedAt == nil {
		// Tilt does not try again by itself.
		return errors.Join(errors.New(status.Status.Error), d.tilt.remove(ctx, clusters, clusterName))
	}
	d.since = &metav1.Time{Time: running.Status.StartTime.Add(-logLookBack)}
	return nil
}
