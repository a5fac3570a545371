// Package egress carries the API server's connections to nodes, pods and Services. Left to
// itself, the API server would dial their addresses on the host's network, where they belong
// to somebody else. The router dials only what the sandbox knows, and says why it refuses the rest.
package egress

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/crdlink/crdlink/internal/sandbox/relay"
)

const (
	// connectTimeout is below the 5 s that the API server gives an APIService, so that a refusal's reason arrives in time.
	connectTimeout = 4 * time.Second
	// processTimeout is below the 10 s that it gives a webhook by default.
	processTimeout = 9 * time.Second
	redialInterval = 20 * time.Millisecond
)

// target is where a connection goes.
type target struct {
	address string
	// process names the workload, if the address is that of a process on this machine. Connections wait for one that is starting.
	process string
	// inNode is set for an address in the real node's network.
	inNode bool
}

// Node is the way into the network of a node with real pods.
type Node struct {
	// Networks holds the addresses of the node and its pods.
	Networks []netip.Prefix
	Dial     func(ctx context.Context, address string) (net.Conn, error)
}

// Router answers the API server's HTTP CONNECT requests.
type Router struct {
	// Client finds out what an address belongs to.
	Client kubernetes.Interface
	// Kubelet is the address of the sandbox's kubelet endpoint, if it has one.
	Kubelet string
	// Metrics is the address of its metrics.k8s.io, if it has one.
	Metrics string
	// Backend, if set, gives the address that answers for a port of a Service whose pods are simulated, or says why none does.
	Backend func(service *corev1.Service, port int32) (string, error)
	// Node is nil unless pods are real.
	Node *Node
}

// Serve returns once ctx has ended or the listener has failed, with every connection closed.
func (r *Router) Serve(ctx context.Context, listener net.Listener) error {
	return relay.Serve(ctx, listener, r.handle)
}

// handle does without http.Server, which cannot choose the text of a status line.
// That text is all of a refusal that the API server passes on.
func (r *Router) handle(ctx context.Context, conn net.Conn) {
	reader := bufio.NewReader(conn)
	request, err := http.ReadRequest(reader)
	if err != nil || request.Method != http.MethodConnect {
		writeStatus(conn, http.StatusBadRequest, "the sandbox's egress router takes only CONNECT host:port")
		return
	}
	target, err := r.dial(ctx, request.RequestURI)
	if err != nil {
		writeStatus(conn, http.StatusBadGateway, err.Error())
		return
	}
	writeStatus(conn, http.StatusOK, "OK")
	relay.Join(conn, reader, target)
}

func (r *Router) dial(ctx context.Context, address string) (net.Conn, error) {
	bounded, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	target, err := r.route(bounded, address)
	if err != nil {
		return nil, err
	}
	if target.process != "" {
		return awaitProcess(ctx, target)
	}
	if target.inNode {
		return r.Node.Dial(bounded, target.address)
	}
	return new(net.Dialer).DialContext(bounded, "tcp", target.address)
}

// awaitProcess dials again and again, since nothing tells when a port is opened.
func awaitProcess(ctx context.Context, target target) (conn net.Conn, _ error) {
	err := wait.PollUntilContextTimeout(ctx, redialInterval, processTimeout, true, func(ctx context.Context) (bool, error) {
		conn, _ = new(net.Dialer).DialContext(ctx, "tcp", target.address)
		return conn != nil, nil
	})
	if err != nil {
		return nil, fmt.Errorf("%s runs on this machine, and has not listened on %s for %s; it is being built, or Tilt is not running: see its row", target.process, target.address, processTimeout)
	}
	return conn, nil
}

func writeStatus(conn net.Conn, code int, text string) {
	oneLine := strings.Join(strings.FieldsFunc(text, unicode.IsControl), " ")
	_, _ = fmt.Fprintf(conn, "HTTP/1.1 %d %s\r\n\r\n", code, oneLine) // a client that has left needs no answer
}
