package tilt

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/link/pods"
	"github.com/crdlink/crdlink/internal/link/readiness"
	"github.com/crdlink/crdlink/internal/link/row"
)

// parseForwards reads 8080, "8080", "8080:80" and "host:8080:80".
func parseForwards(values []json.RawMessage) ([]forward, error) {
	var forwards []forward
	for _, value := range values {
		parts := strings.Split(strings.Trim(string(value), `"`), ":")
		var f forward
		if len(parts) == 3 {
			f.Host, parts = parts[0], parts[1:]
		}
		local, localErr := strconv.ParseUint(parts[0], 10, 16)
		remote, remoteErr := strconv.ParseUint(parts[len(parts)-1], 10, 16)
		if len(parts) > 2 || localErr != nil || remoteErr != nil || local == 0 || remote == 0 {
			return nil, fmt.Errorf("%s is not a port-forward; write 8080, '8080:80' or 'localhost:8080:80'", value)
		}
		f.LocalPort, f.ContainerPort = int32(local), int32(remote)
		if slices.ContainsFunc(forwards, func(other forward) bool { return other.url() == f.url() }) {
			return nil, fmt.Errorf("local port %d is used twice; change one", local)
		}
		forwards = append(forwards, f)
	}
	return forwards, nil
}

func (f forward) url() string {
	return "http://" + net.JoinHostPort(cmp.Or(f.Host, "localhost"), fmt.Sprint(f.LocalPort)) + "/"
}

// forwarder makes the PortForwards itself, since those of a discovery go to the newest pod, whatever it serves.
type forwarder struct {
	display *podDisplay
	wanted  []forward
	log     func(string)

	// targets maps the name of each PortForward that exists to its pod. It is nil until they have been listed.
	targets map[string]types.UID
	warned  map[forward]bool
}

const targetAnnotation = "crdlink.dev/pod-uid"

func (f *forwarder) update(ctx context.Context, state row.State) error {
	tilt, rowName := f.display.tilt, f.display.row
	if f.targets == nil {
		existing, err := list[object[struct{}]](ctx, tilt, cluster.Query{Resource: portForwards, Labels: rowLabel + "=" + rowID(rowName)})
		if err != nil {
			return err
		}
		f.targets, f.warned = map[string]types.UID{}, map[forward]bool{}
		for _, one := range existing {
			f.targets[one.Metadata.Name] = types.UID(one.Metadata.Annotations[targetAnnotation])
		}
	}
	chosen := map[string]types.UID{}
	var errs []error
	for _, wanted := range f.wanted {
		name := "crdlink-" + shortHash(rowName, wanted.url(), fmt.Sprint(wanted.ContainerPort))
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

func (f *forwarder) point(ctx context.Context, name string, wanted forward, pod pods.Pod) error {
	if f.targets[name] == pod.UID {
		return nil
	}
	// A new pod of the same name needs a new connection too, and Tilt makes one only for a new object.
	if err := errors.Join(f.display.connect(ctx), f.drop(ctx, name)); err != nil {
		return err
	}
	meta := metaFor(name, f.display.row, f.display.row)
	meta.Annotations[targetAnnotation] = string(pod.UID)
	wanted.Host = cmp.Or(wanted.Host, f.display.tilt.session.Host)
	if err := put(ctx, f.display.tilt, portForwards, meta, portForwardSpec{clusterName, pod.Namespace, pod.Name, []forward{wanted}}); err != nil {
		return err
	}
	f.targets[name] = pod.UID
	f.log(fmt.Sprintf("Forwarding port %d to port %d of %s", wanted.LocalPort, wanted.ContainerPort, pod.Ref()))
	return nil
}

func (f *forwarder) drop(ctx context.Context, name string) error {
	err := f.display.tilt.remove(ctx, portForwards, name)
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
