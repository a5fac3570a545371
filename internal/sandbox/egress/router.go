// Package egress carries the API server's connections to nodes, pods and Services. Left to
// itself, the API server would dial their addresses on the host's network, where they belong
// to somebody else. The router dials only what the sandbox knows, and says why it refuses the rest.
package egress

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
)

const (
	// connectTimeout is below the 5 s that the API server gives an APIService, so that a refusal's reason arrives in time.
	connectTimeout = 4 * time.Second
	// processTimeout is below the 10 s that it gives a webhook by default.
	processTimeout = 9 * time.Second
	redialInterval = 20 * time.Millisecond
)

// Target is where a connection goes.
type Target struct {
	Address string
	// Process names the workload, if the address is that of a process on this machine. Connections wait for one that is starting.
	Process string
}

// Router answers the API server's HTTP CONNECT requests.
type Router struct {
	// Client finds out what an address belongs to.
	Client kubernetes.Interface
	// Kubelet is the address of the sandbox's kubelet endpoint, if it has one.
	Kubelet string
	// Backend, if set, tells what answers for a port of a Service that selects pods, or why nothing does.
	Backend func(ctx context.Context, service *corev1.Service, port int32) (Target, error)
}

// Serve returns once ctx has ended or the listener has failed, with every connection closed.
func (r *Router) Serve(ctx context.Context, listener net.Listener) error {
	var connections sync.WaitGroup
	defer connections.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		connections.Go(func() { r.handle(ctx, conn) })
	}
}

// handle does without http.Server, which cannot choose the text of a status line.
// That text is all of a refusal that the API server passes on.
func (r *Router) handle(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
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

	// The tunnel carries TLS, which has no use for a half-closed connection.
	var upstream sync.WaitGroup
	upstream.Go(func() {
		_, _ = io.Copy(target, reader)
		_ = target.Close()
	})
	_, _ = io.Copy(conn, target)
	_ = conn.Close()
	upstream.Wait()
}

func (r *Router) dial(ctx context.Context, address string) (net.Conn, error) {
	bounded, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	target, err := r.route(bounded, address)
	if err != nil {
		return nil, err
	}
	if target.Process != "" {
		return awaitProcess(ctx, target)
	}
	return new(net.Dialer).DialContext(bounded, "tcp", target.Address)
}

// awaitProcess dials again and again, since nothing tells when a port is opened.
func awaitProcess(ctx context.Context, target Target) (conn net.Conn, _ error) {
	err := wait.PollUntilContextTimeout(ctx, redialInterval, processTimeout, true, func(ctx context.Context) (bool, error) {
		conn, _ = new(net.Dialer).DialContext(ctx, "tcp", target.Address)
		return conn != nil, nil
	})
	if err != nil {
		return nil, fmt.Errorf("%s runs on this machine, and has not listened on %s for %s; see its row, or start it with tilt up", target.Process, target.Address, processTimeout)
	}
	return conn, nil
}

func writeStatus(conn net.Conn, code int, text string) {
	oneLine := strings.Join(strings.FieldsFunc(text, unicode.IsControl), " ")
	_, _ = fmt.Fprintf(conn, "HTTP/1.1 %d %s\r\n\r\n", code, oneLine) // a client that has left needs no answer
}
