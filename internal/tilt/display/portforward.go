package display

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/pods"
	"github.com/crdlink/crdlink/internal/link/ports"
	"github.com/crdlink/crdlink/internal/link/readiness"
	"github.com/crdlink/crdlink/internal/link/row"
	"github.com/crdlink/crdlink/internal/tilt"
	"github.com/crdlink/crdlink/internal/tilt/api"
)

// Forwarder makes the PortForwards itself, since those of a discovery go to the newest pod, whatever it serves.
type Forwarder struct {
	Services *Services
	display  *Pods
	wanted   []row.Forward
	log      func(string)

	// targets maps the name of each PortForward that exists to where it leads. It is nil until they have been listed.
	targets map[string]target
	warned  sets.Set[row.Forward]
	// mayHaveLeftovers is set if an earlier run of the row may have made forwards.
	mayHaveLeftovers bool
}

// wholeRow is the position of a forward that may go to any of the row's pods.
const wholeRow = -1

// target is the part of a destination that is recorded in Tilt.
type target struct {
	pod  types.UID
	port int32
}

// NewForwarder returns one that has made no forward yet.
func NewForwarder(ctx context.Context, pods *Pods, ofRow ports.Forwards, ofObjects []row.Forward, log func(string)) *Forwarder {
	wanted := slices.Clone(ofObjects)
	for _, forward := range ofRow {
		wanted = append(wanted, row.Forward{Forward: forward, Position: wholeRow})
	}
	return &Forwarder{display: pods, wanted: wanted, log: log, warned: sets.New[row.Forward](), mayHaveLeftovers: pods.mayHaveWritten(ctx, pods.row)}
}

const targetAnnotation = "crdlink.dev/pod-uid"

// Update points each forward at a pod.
func (f *Forwarder) Update(ctx context.Context, state row.State) error {
	if len(f.wanted) == 0 && !f.mayHaveLeftovers {
		return nil
	}
	if f.targets == nil {
		if err := f.readTargets(ctx); err != nil {
			return err
		}
	}
	chosen := sets.New[string]()
	var errs []error
	for _, wanted := range f.wanted {
		name := "crdlink-" + tilt.ShortHash(f.display.row, wanted.URL(), fmt.Sprint(wanted.Remote))
		destination, whyNot := f.choose(wanted, state, f.targets[name].pod)
		switch {
		case whyNot == nil:
			chosen.Insert(name)
			errs = append(errs, f.point(ctx, name, wanted.Forward, destination))
		case errors.Is(whyNot, cluster.ErrSyncing):
			chosen.Insert(name) // what an earlier run made may still be right
		case state.Verdict() == readiness.Ready && !f.warned.Has(wanted):
			f.warned.Insert(wanted)
			f.log(fmt.Sprintf("warning: port %d is not forwarded: %v", wanted.Local, whyNot))
		}
	}
	for name := range f.targets {
		if !chosen.Has(name) {
			errs = append(errs, f.drop(ctx, name))
		}
	}
	return errors.Join(errs...)
}

func (f *Forwarder) readTargets(ctx context.Context) error {
	query := cluster.Query{Resource: api.PortForwards, Labels: api.RowLabel + "=" + api.RowID(f.display.row)}
	existing, err := api.List[api.Object[api.PortForwardSpec]](ctx, f.display.tilt, query)
	if err != nil {
		return err
	}
	f.targets = map[string]target{}
	for _, one := range existing {
		for _, forward := range one.Spec.Forwards {
			f.targets[one.Metadata.Name] = target{types.UID(one.Metadata.Annotations[targetAnnotation]), forward.ContainerPort}
		}
	}
	return nil
}

func (f *Forwarder) choose(wanted row.Forward, state row.State, current types.UID) (ports.Destination, error) {
	candidates := state.Pods
	if wanted.Position != wholeRow {
		object := state.Object(wanted.Position)
		if object.Ref.GroupKind() == manifest.ServiceKind {
			return f.Services.destination(wanted.Forward, object.Ref, current)
		}
		if object.UID == "" && !state.Settled() {
			return ports.Destination{}, cluster.ErrSyncing
		}
		candidates = slices.DeleteFunc(slices.Clone(candidates), func(pod pods.Pod) bool { return !slices.Contains(pod.Family, object.UID) })
	}
	destination, found := wanted.ToPod(candidates, current)
	if !found {
		return destination, errors.New("no pod is ready for it")
	}
	return destination, nil
}

func (f *Forwarder) point(ctx context.Context, name string, wanted ports.Forward, to ports.Destination) error {
	if f.targets[name] == (target{to.UID, to.Port}) {
		return nil
	}
	// A new pod of the same name needs a new connection too, and Tilt makes one only for a new object.
	if err := errors.Join(f.display.Connect(ctx), f.drop(ctx, name)); err != nil {
		return err
	}
	f.display.markWritten(f.display.row)
	meta := api.MetaFor(name, f.display.row, f.display.row)
	meta.Annotations[targetAnnotation] = string(to.UID)
	forward := api.Forward{Host: cmp.Or(wanted.Host, f.display.tilt.Session.Host), LocalPort: wanted.Local, ContainerPort: to.Port}
	spec := api.PortForwardSpec{Cluster: clusterName, Namespace: to.Namespace, PodName: to.Pod, Forwards: []api.Forward{forward}}
	if err := api.Put(ctx, f.display.tilt, api.PortForwards, meta, spec); err != nil {
		return err
	}
	f.targets[name] = target{to.UID, to.Port}
	f.log(fmt.Sprintf("Forwarding port %d to port %d of Pod %s/%s", wanted.Local, to.Port, to.Namespace, to.Pod))
	return nil
}

func (f *Forwarder) drop(ctx context.Context, name string) error {
	err := f.display.tilt.Remove(ctx, api.PortForwards, name)
	if err == nil {
		delete(f.targets, name)
	}
	return err
}
