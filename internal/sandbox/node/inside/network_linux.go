package inside

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/crdlink/crdlink/internal/sandbox/node/layout"
	"github.com/crdlink/crdlink/internal/sandbox/relay"
)

const dialTimeout = 5 * time.Second

// firewall gives pods the uplink's address on their way out, since slirp4netns knows no other.
const firewall = `table ip crdlink {
	chain postrouting {
		type nat hook postrouting priority srcnat;
		oifname "` + layout.UplinkDevice + `" masquerade
	}
}`

func setUpNetwork() error {
	loopback, err := netlink.LinkByName("lo")
	if err != nil {
		return err
	}
	nodeIP := ipNet(netip.PrefixFrom(layout.NodeIP, 32))
	if err := errors.Join(
		netlink.LinkSetUp(loopback),
		netlink.AddrAdd(loopback, &netlink.Addr{IPNet: nodeIP}),
		// A packet to a Service needs a route before kube-proxy's rules can change it, even without an uplink.
		netlink.RouteAdd(&netlink.Route{LinkIndex: loopback.Attrs().Index, Dst: ipNet(layout.ServiceNetwork), Src: nodeIP.IP}),
		// The address of a pod that has gone must not be looked for outside.
		netlink.RouteAdd(&netlink.Route{Type: unix.RTN_UNREACHABLE, Dst: ipNet(layout.PodNetwork)}),
		os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0),
	); err != nil {
		return err
	}
	nft := exec.Command("/bin/sh", "-c", "exec nft -f -")
	nft.Env = []string{"PATH=" + searchPath()}
	nft.Stdin = strings.NewReader(firewall)
	if output, err := nft.CombinedOutput(); err != nil {
		return fmt.Errorf("nft (is the kernel's nf_tables loaded?): %w: %s", err, output)
	}
	return nil
}

func ipNet(prefix netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), 32)}
}

// serveSockets joins the node's network to the sandbox's process. The API server and the registry are all of the host that it reaches.
func serveSockets(ctx context.Context, settings layout.Settings, end func(error)) error {
	outward := map[string]string{
		netip.AddrPortFrom(layout.NodeIP, layout.APIPort).String(): layout.APISocket,
		fmt.Sprint("127.0.0.1:", settings.RegistryPort):            layout.RegistrySocket,
	}
	for address, socket := range outward {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return err
		}
		go func() { end(relay.Forward(ctx, listener, "unix", shared(socket))) }()
	}
	inward, err := net.Listen("unix", shared(layout.DialSocket))
	if err == nil {
		go func() { end(relay.Serve(ctx, inward, dialForSandbox)) }()
	}
	return err
}

// dialForSandbox reads an address, and answers with a line that is empty if it has connected.
func dialForSandbox(ctx context.Context, conn net.Conn) {
	input := bufio.NewReader(conn)
	address, _ := input.ReadString('\n') // half an address cannot be dialled
	target, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", strings.TrimSpace(address))
	if err != nil {
		_, _ = fmt.Fprintln(conn, err)
		return
	}
	_, _ = fmt.Fprintln(conn)
	relay.Join(conn, input, target)
}
