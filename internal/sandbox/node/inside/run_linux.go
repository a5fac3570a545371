package inside

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/crdlink/crdlink/internal/sandbox/node/layout"
)

// Run returns when its input ends, or a part of the node fails. It writes the name of a program that has died to output.
func Run(ctx context.Context, input io.Reader, output io.Writer) error {
	if os.Getpid() != 1 {
		return errNotIsolated
	}
	messages := json.NewDecoder(input)
	var settings layout.Settings
	if err := messages.Decode(&settings); err != nil {
		return errors.Join(errNotIsolated, err)
	}
	if err := checkIsolation(settings); err != nil {
		return err
	}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	apiReady := make(chan struct{})
	go func() {
		if messages.Decode(new(bool)) == nil {
			close(apiReady)
			_ = messages.Decode(new(bool))
		}
		end(io.EOF)
	}()

	running := newDaemons(end)
	if err := start(ctx, settings, running, apiReady, end); err != nil {
		end(err)
	}
	<-ctx.Done()
	if dead, isDaemon := errors.AsType[*daemonError](context.Cause(ctx)); isDaemon {
		_, _ = fmt.Fprintln(output, dead.name)
	}
	if errors.Is(context.Cause(ctx), io.EOF) {
		return nil
	}
	return context.Cause(ctx)
}

var errNotIsolated = errors.New("a node starts only in namespaces of its own, since it would rewrite this machine's mounts and firewall; use crdlink-sandbox run --pods=real")

func checkIsolation(settings layout.Settings) error {
	for _, name := range layout.Namespaces {
		own, err := os.Readlink("/proc/self/ns/" + name)
		if err != nil || settings.HostNamespaces[name] == "" || own == settings.HostNamespaces[name] {
			return fmt.Errorf("%w (the %s namespace is not new)", errNotIsolated, name)
		}
	}
	users, err := os.ReadFile("/proc/self/uid_map")
	if fields := strings.Fields(string(users)); err != nil || len(fields) < 3 || fields[1] == "0" {
		return fmt.Errorf("%w (its root would be the host's)", errNotIsolated)
	}
	interfaces, err := net.Interfaces()
	for _, one := range interfaces {
		// The uplink may have come already. A new namespace's loopback, and any tunnel that a kernel module adds, are down.
		if one.Flags&net.FlagUp != 0 && one.Name != layout.UplinkDevice && one.Name != "lo" {
			return fmt.Errorf("%w (the network has %s)", errNotIsolated, one.Name)
		}
	}
	return err
}

func start(ctx context.Context, settings layout.Settings, running *daemons, apiReady <-chan struct{}, end func(error)) error {
	if err := enterRoot(settings); err != nil {
		return fmt.Errorf("making the node's file system: %w", err)
	}
	if err := errors.Join(unix.Sethostname([]byte(layout.Name)), setUpNetwork()); err != nil {
		return fmt.Errorf("making the node's network: %w", err)
	}
	if err := writeConfiguration(settings, chooseSnapshotter()); err != nil {
		return fmt.Errorf("configuring the node: %w", err)
	}
	if err := serveSockets(ctx, settings, end); err != nil {
		return err
	}
	go running.reap(ctx)
	if err := running.start("containerd", settings.Proxies, "--config="+containerdConfig); err != nil {
		return err
	}
	select {
	case <-apiReady:
	case <-ctx.Done():
		return nil
	}
	go func() { end(provideVolumes(ctx)) }()
	return errors.Join(
		running.start("kubelet", nil, "--config="+kubeletConfig, "--kubeconfig="+shared(layout.KubeletKubeconfig), "--node-ip="+layout.NodeIP.String()),
		running.start("kube-proxy", nil, "--config="+proxyConfig),
		running.start("coredns", nil, "-conf", dnsConfig),
	)
}
