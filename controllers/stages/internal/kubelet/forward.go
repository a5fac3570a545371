package kubelet

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"k8s.io/cri-streaming/pkg/streaming/portforward"

	"github.com/crdlink/crdlink/controllers/stages/internal/objects"
	"github.com/crdlink/crdlink/controllers/stages/internal/rules"
)

// These are kwok's.
const streamCreationTimeout, streamIdleTimeout = 30 * time.Second, time.Hour

func (s Server) portForward(w http.ResponseWriter, r *http.Request) {
	pod, err := s.runningPod(r.Context(), r.PathValue("namespace"), r.PathValue("pod"), r.PathValue("uid"))
	options, optionsErr := portforward.NewV4Options(r)
	if err := cmp.Or(err, optionsErr); err != nil {
		refuse(w, err.Error())
		return
	}
	f := forwarder{Server: s, life: r.Context(), namespace: pod.GetNamespace()}
	if s.Process != nil {
		f.process = s.Process(r.Context(), pod.GetNamespace(), pod.GetLabels())
	}
	if f.process == nil && len(s.Meter.Rules().For(rules.PortForward, f.namespace, pod.GetName())) == 0 {
		refuse(w, "this pod is simulated, and no PortForward or ClusterPortForward that is in force says where its ports lead")
		return
	}
	portforward.ServePortForward(w, r, f, pod.GetName(), string(pod.GetUID()), options, streamIdleTimeout, streamCreationTimeout, portforward.SupportedProtocols)
}

func (s Server) runningPod(ctx context.Context, namespace, name, uid string) (*objects.Object, error) {
	pod, err := s.Pod(ctx, namespace, name)
	switch {
	case err != nil:
		return nil, err
	case uid != "" && uid != string(pod.GetUID()):
		return nil, fmt.Errorf("pod %s/%s has been replaced", namespace, name)
	case objects.String(pod.Object, "status", "phase") != "Running":
		return nil, fmt.Errorf("pod %s/%s is not running", namespace, name)
	}
	return pod, nil
}

// forwarder serves the connections of one request.
type forwarder struct {
	Server
	// life is the request's. The library's own context never ends.
	life      context.Context
	namespace string
	process   func(port int32) string
}

func (f forwarder) PortForward(_ context.Context, name, uid string, port int32, stream io.ReadWriteCloser) error {
	if _, err := f.runningPod(f.life, f.namespace, name, uid); err != nil {
		return err
	}
	address := ""
	if entry := f.Meter.Rules().Find(rules.PortForward, f.namespace, name, fmt.Sprint(port)); entry != nil {
		address = entry.Target
	} else if f.process != nil {
		address = f.process(port)
	}
	if address == "" {
		return fmt.Errorf("this pod is simulated, and no PortForward has port %d", port)
	}
	target, err := (&net.Dialer{Timeout: streamCreationTimeout}).DialContext(f.life, "tcp", address)
	if err != nil {
		return err
	}
	defer target.Close()
	defer context.AfterFunc(f.life, func() { _ = target.Close() })()
	go func() {
		_, _ = io.Copy(target, stream)
		// A server may answer only once the request has ended.
		_ = target.(*net.TCPConn).CloseWrite()
		// What a server has not wanted would otherwise hold up the request's other connections.
		_, _ = io.Copy(io.Discard, stream)
	}()
	// A connection that either side breaks is no reason to end the others.
	_, _ = io.Copy(stream, target)
	return nil
}
