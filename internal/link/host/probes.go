package host

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/link/apply"
	"github.com/crdlink/crdlink/internal/link/host/container"
)

// explainAfter is how long a process counts as merely starting.
const explainAfter = 3 * time.Second

// probes holds all that has to pass for a process to be ready.
type probes struct {
	checks []check
	ports  []port
	// timing holds the readiness probe's periods and thresholds. Its initial delay is left out, since somebody is waiting.
	timing corev1.Probe
	delay  time.Duration
}

type check struct {
	name string
	run  func(context.Context) error
}

type port struct {
	inContainer, onHost int32
	purpose             string
}

func loopbackAddress(port int32) string {
	return net.JoinHostPort(container.Loopback, fmt.Sprint(port))
}

// unverified is for the process's own certificate, which names a Service. A kubelet does not verify it either.
func unverified() *tls.Config { return &tls.Config{InsecureSkipVerify: true} }

func (p *probes) none() bool { return len(p.checks) == 0 }

func (p *probes) addOnPort(on port, run func(context.Context) error) {
	p.ports = append(p.ports, on)
	p.checks = append(p.checks, check{fmt.Sprintf("its %s on port %d", on.purpose, on.onHost), run})
}

// addWebhook shakes hands, since a server logs an error for a connection that does not.
func (p *probes) addWebhook(inContainer, onHost int32) {
	p.addOnPort(port{inContainer, onHost, "webhook"}, func(ctx context.Context) error {
		return closed((&tls.Dialer{Config: unverified()}).DialContext(ctx, "tcp", loopbackAddress(onHost)))
	})
}

func closed(conn net.Conn, err error) error {
	if err == nil {
		_ = conn.Close() // it has answered
	}
	return err
}

func (p *probes) addReadiness(process Process, c *corev1.Container) error {
	probe := c.ReadinessProbe
	if probe == nil {
		return nil
	}
	p.timing = *probe
	var named intstr.IntOrString
	var run func(ctx context.Context, address string) error
	switch {
	case probe.HTTPGet != nil:
		named = probe.HTTPGet.Port
		run = func(ctx context.Context, address string) error { return probeHTTP(ctx, address, probe.HTTPGet) }
	case probe.TCPSocket != nil:
		named = probe.TCPSocket.Port
		run = func(ctx context.Context, address string) error {
			return closed(new(net.Dialer).DialContext(ctx, "tcp", address))
		}
	case probe.GRPC != nil:
		named = intstr.FromInt32(probe.GRPC.Port)
		run = func(ctx context.Context, address string) error {
			return probeGRPC(ctx, address, ptr.Deref(probe.GRPC.Service, ""))
		}
	default:
		return nil
	}
	number := named.IntVal
	if named.Type == intstr.String {
		i := slices.IndexFunc(c.Ports, func(declared corev1.ContainerPort) bool { return declared.Name == named.StrVal })
		if i < 0 {
			return &apply.Failure{Message: fmt.Sprintf("its readiness probe names the port %q, which the container does not declare; add it to ports in the YAML", named.StrVal)}
		}
		number = c.Ports[i].ContainerPort
	}
	onHost := process.hostPort(number)
	p.addOnPort(port{number, onHost, "readiness probe"}, func(ctx context.Context) error { return run(ctx, loopbackAddress(onHost)) })
	return nil
}

// addCommand reports false for a program that only the image has.
func (p *probes) addCommand(probe *corev1.Probe, args, env []string) bool {
	if len(args) == 0 {
		return false
	}
	if _, err := exec.LookPath(args[0]); err != nil {
		return false
	}
	p.timing = *probe
	p.checks = append(p.checks, check{"its readiness probe", func(ctx context.Context) error {
		cmd := exec.CommandContext(ctx, args[0], args[1:]...)
		cmd.Env = env
		return cmd.Run()
	}})
	return true
}

func probeHTTP(ctx context.Context, address string, action *corev1.HTTPGetAction) error {
	scheme := strings.ToLower(string(cmp.Or(action.Scheme, corev1.URISchemeHTTP)))
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, scheme+"://"+address+"/"+strings.TrimPrefix(action.Path, "/"), nil)
	if err != nil {
		return err
	}
	for _, header := range action.HTTPHeaders {
		request.Header.Add(header.Name, header.Value)
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	response, err := (&http.Transport{TLSClientConfig: unverified(), DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusBadRequest {
		return fmt.Errorf("%s answers %s", request.URL.Path, response.Status)
	}
	return nil
}

// servingReply is gRPC's frame for a HealthCheckResponse whose status is SERVING.
var servingReply = []byte{0, 0, 0, 0, 2, 1 << 3, 1}

// probeGRPC writes its one small message by hand, since gRPC's library would add megabytes to every Tilt's helper.
func probeGRPC(ctx context.Context, address, service string) error {
	message := append(binary.AppendUvarint([]byte{1<<3 | 2}, uint64(len(service))), service...)
	frame := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+address+"/grpc.health.v1.Health/Check", bytes.NewReader(frame))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/grpc")
	request.Header.Set("TE", "trailers")
	transport := &http.Transport{Protocols: &http.Protocols{}, DisableKeepAlives: true}
	transport.Protocols.SetUnencryptedHTTP2(true)
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(response.Body, 1<<10))
	if err == nil && !bytes.Equal(reply, servingReply) {
		return errors.New("its health service does not say SERVING")
	}
	return err
}

// run reports why the process is not ready, or "" once it is, until ctx ends. A port cannot be watched, so it polls: often at first, and as a kubelet would once all pass.
func (p probes) run(ctx context.Context, report func(problem string)) {
	period := time.Duration(cmp.Or(p.timing.PeriodSeconds, 10)) * time.Second
	threshold := int(cmp.Or(p.timing.FailureThreshold, 3))
	began := time.Now()
	reported, failures := starting.Message, 0
	for pause := p.delay; cluster.Pause(ctx, pause); {
		problem := p.firstProblem(ctx)
		failures++
		if problem == "" {
			failures = 0
		}
		tolerated := reported == "" && failures < threshold || reported != "" && problem != "" && time.Since(began) < explainAfter
		if problem != reported && !tolerated && ctx.Err() == nil {
			reported = problem
			report(problem)
		}
		if p.none() {
			return
		}
		pause = period
		if reported != "" {
			pause = cluster.Backoff(failures/50, 20*time.Millisecond, time.Second)
		}
	}
}

func (p probes) firstProblem(ctx context.Context) string {
	for _, one := range p.checks {
		bounded, cancel := context.WithTimeout(ctx, time.Duration(cmp.Or(p.timing.TimeoutSeconds, 1))*time.Second)
		err := one.run(bounded)
		cancel()
		if err == nil {
			continue
		}
		// The text of a network error holds a port that changes with every attempt.
		for errors.Unwrap(err) != nil {
			err = errors.Unwrap(err)
		}
		return one.name + " fails: " + err.Error()
	}
	return ""
}
