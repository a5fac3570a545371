package display

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/link/pods"
	"github.com/crdlink/crdlink/internal/link/readiness"
	"github.com/crdlink/crdlink/internal/link/row"
	"github.com/crdlink/crdlink/internal/tilt"
	"github.com/crdlink/crdlink/internal/tilt/api"
)

// Forwarder makes the PortForwards itself, since those of a discovery go to the newest pod, whatever it serves.
type Forwarder struct {
	display *Pods
	wanted  []api.Forward
	log     func(string)

	// targets maps the name of each PortForward that exists to its pod. It is nil until they have been listed.
	targets map[string]types.UID
	warned  map[api.Forward]bool
	// mayHaveLeftovers is set if an earlier run of the row may have made forwards.
	mayHaveLeftovers bool
}

// NewForwarder returns one that has made no forward yet.
func NewForwarder(ctx context.Context, pods *Pods, wanted []api.Forward, log func(string)) *Forwarder {
	return &Forwarder{display: pods, wanted: wanted, log: log, mayHaveLeftovers: pods.mayHaveWritten(ctx, pods.row)}
}

const targetAnnotation = "crdlink.dev/pod-uid"

// Update points each forward at a pod of the row.
func (f *Forwarder) Update(ctx context.Context, state row.State) error {
	rowName := f.display.row
	if f.targets == nil {
		if len(f.wanted) == 0 && !f.mayHaveLeftovers {
			return nil
		}
		existing, err := api.List[api.Object[struct{}]](ctx, f.display.tilt, cluster.Query{Resource: api.PortForwards, Labels: api.RowLabel + "=" + api.RowID(rowName)})
		if err != nil {
			return err
		}
		f.targets = map[string]types.UID{}
		f.warned = map[api.Forward]bool{}
		for _, one := range existing {
			f.targets[one.Metadata.Name] = types.UID(one.Metadata.Annotations[targetAnnotation])
		}
	}
	chosen := map[string]types.UID{}
	var errs []error
	for _, wanted := range f.wanted {
		name := "crdlink-" + tilt.ShortHash(rowName, wanted.URL(), fmt.Sprint(wanted.ContainerPort))
		pod, found := choosePod(state.Pods, wanted.ContainerPort, f.targets[name])
		if !found && state.Verdict() == readiness.Ready && !f.warned[wanted] {
			f.warned[wanted] = true
			f.log(fmt.Sprintf("warning: port %d is not forwarded: no ready pod declares containerPort %d", wanted.LocalPort, wanted.ContainerPort))
		}
		if found {
			chosen[name] = pod.UID
			errs = append(errs, f.point(ctx, name, wanted, pod))
		}
	}
	for name := range f.targets {
		if chosen[name] == "" {
			errs = append(errs, f.drop(ctx, name))
		}
	}
	return errors.Join(errs...)
}

func (f *Forwarder) point(ctx context.Context, name string, wanted api.Forward, pod pods.Pod) error {
	if f.targets[name] == pod.UID {
		return nil
	}
	// A new pod of the same name needs a new connection too, and Tilt makes one only for a new object.
	if err := errors.Join(f.display.Connect(ctx), f.drop(ctx, name)); err != nil {
		return err
	}
	f.display.markWritten(f.display.row)
	meta := api.MetaFor(name, f.display.row, f.display.row)
	meta.Annotations[targetAnnotation] = string(pod.UID)
	wanted.Host = cmp.Or(wanted.Host, f.display.tilt.Session.Host)
	spec := api.PortForwardSpec{Cluster: clusterName, Namespace: pod.Namespace, PodName: pod.Name, Forwards: []api.Forward{wanted}}
	if err := api.Put(ctx, f.display.tilt, api.PortForwards, meta, spec); err != nil {
		return err
	}
	f.targets[name] = pod.UID
	f.log(fmt.Sprintf("Forwarding port %d to port %d of %s", wanted.LocalPort, wanted.ContainerPort, pod.Ref()))
	return nil
}

func (f *Forwarder) drop(ctx context.Context, name string) error {
	err := f.display.tilt.Remove(ctx, api.PortForwards, name)
	if err == nil {
		delete(f.targets, name)
	}
	return err
}

// choosePod stays with the current pod while it will do, so that connections last, and otherwise takes the newest.
func choosePod(linked []pods.Pod, port int32, current types.UID) (chosen pods.Pod, found bool) {
	for _, pod := range linked {
		if !pod.Active() || pod.Verdict != readiness.Ready || !slices.Contains(pod.Ports, port) {
			continue
		}
		if pod.UID == current {
			return pod, true
		}
		if !found || pod.Created.After(chosen.Created) {
			chosen, found = pod, true
		}
	}
	return chosen, found
}
