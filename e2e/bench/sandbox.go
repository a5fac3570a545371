package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// benchSandbox starts a bare API server and a sandbox in turn.
func benchSandbox(ctx context.Context, s settings) ([]target, error) {
	took, err := timeInTurns(ctx, s, timeSandbox(), timeBareAPIServer)
	if err != nil {
		return nil, err
	}
	return []target{atMost(1.5, "start: at most %g× the bare API server's", summarise("crdlink-sandbox run", took[0]), summarise("bare API server", took[1]), "ms")}, nil
}

// timer starts something in an empty home folder.
type timer func(ctx context.Context, s settings, home string) (time.Duration, error)

func timeInTurns(ctx context.Context, s settings, starts ...timer) ([][]time.Duration, error) {
	took := make([][]time.Duration, len(starts))
	for round := range 2*s.rounds - 1 {
		for turn := range starts {
			i := (round + turn) % len(starts)
			home, err := os.MkdirTemp("", "crdlink-bench-")
			if err != nil {
				return nil, err
			}
			sample, err := starts[i](ctx, s, home)
			if err := errors.Join(err, os.RemoveAll(home)); err != nil {
				return nil, err
			}
			took[i] = append(took[i], sample)
		}
	}
	return took, nil
}

// timeSandbox runs from the program's start to the first output of its command.
func timeSandbox(flags ...string) timer {
	return func(ctx context.Context, s settings, home string) (took time.Duration, err error) {
		began := time.Now()
		err = withSandbox(ctx, s, home, flags, func(int) error {
			took = time.Since(began)
			return nil
		})
		return took, err
	}
}

// withSandbox calls ready once the sandbox is, with the ID of its first process.
func withSandbox(ctx context.Context, s settings, home string, flags []string, ready func(pid int) error) error {
	var messages strings.Builder
	args := slices.Concat([]string{"run", "--bin-dir", s.tools}, flags, []string{"--", "/bin/sh", "-c", "echo; read -r _; exit 0"})
	cmd := exec.CommandContext(ctx, filepath.Join(s.bin, "crdlink-sandbox"), args...)
	cmd.Env = []string{"HOME=" + home, "TMPDIR=" + home, "PATH=" + os.Getenv("PATH")}
	cmd.Stderr = &messages
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	output, outputErr := cmd.StdoutPipe()
	input, inputErr := cmd.StdinPipe()
	if err := errors.Join(outputErr, inputErr, cmd.Start()); err != nil {
		return err
	}
	_, err := io.ReadFull(output, make([]byte, 1))
	if err == nil {
		err = ready(cmd.Process.Pid)
	}
	if err := errors.Join(err, input.Close(), cmd.Wait()); err != nil {
		return fmt.Errorf("running crdlink-sandbox: %w: %s", err, &messages)
	}
	return nil
}

// timeBareAPIServer runs from the program's start until /readyz passes. Its keys and its etcd are there before.
func timeBareAPIServer(ctx context.Context, s settings, home string) (time.Duration, error) {
	token := rand.Text()
	certificate, key, certificateErr := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	tokenKey, keyErr := keyutil.MakeEllipticPrivateKeyPEM()
	port, portErr := freePort()
	problems := []error{certificateErr, keyErr, portErr}
	file := func(name string, content []byte) string {
		problems = append(problems, os.WriteFile(filepath.Join(home, name), content, 0o600))
		return filepath.Join(home, name)
	}
	store := url.URL{Scheme: "unix", Path: filepath.Join(home, "etcd.sock")}
	command := []string{
		filepath.Join(s.tools, "kube-apiserver"), "--etcd-servers=" + store.String(),
		"--bind-address=127.0.0.1", "--secure-port=" + port, "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
		"--service-cluster-ip-range=10.96.0.0/16", "--authorization-mode=Node,RBAC",
		"--tls-cert-file=" + file("serving.crt", certificate), "--tls-private-key-file=" + file("serving.key", key),
		"--token-auth-file=" + file("tokens", []byte(token+",bench,bench,system:masters")), "--service-account-issuer=bench",
		"--service-account-key-file=" + file("token.key", tokenKey), "--service-account-signing-key-file=" + file("token.key", tokenKey),
	}
	client, err := kubernetes.NewForConfig(&rest.Config{Host: "https://127.0.0.1:" + port, BearerToken: token, QPS: -1, TLSClientConfig: rest.TLSClientConfig{CAData: certificate}})
	if err := errors.Join(append(problems, err)...); err != nil {
		return 0, err
	}
	etcd, err := startEtcd(home, store)
	if err != nil {
		return 0, err
	}
	defer etcd.Close()

	began := time.Now()
	server, err := startProcess(ctx, home, command...)
	if err != nil {
		return 0, err
	}
	defer server.stop()
	alive, cancel := context.WithTimeout(server.life, 3*time.Minute)
	defer cancel()
	for client.CoreV1().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(alive).Error() != nil {
		if err := pause(alive, 25*time.Millisecond); err != nil {
			return 0, fmt.Errorf("waiting for the bare API server: %w", err)
		}
	}
	return time.Since(began), nil
}

func startEtcd(home string, address url.URL) (*embed.Etcd, error) {
	config := embed.NewConfig()
	config.Dir = filepath.Join(home, "etcd")
	config.UnsafeNoFsync = true
	config.TickMs = 20
	config.ElectionMs = 100
	config.ListenPeerUrls = nil
	config.ListenClientUrls = []url.URL{address}
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	etcd, err := embed.StartEtcd(config)
	if err != nil {
		return nil, fmt.Errorf("starting etcd: %w", err)
	}
	select {
	case <-etcd.Server.ReadyNotify():
		return etcd, nil
	case <-etcd.Server.StopNotify():
		etcd.Close()
		return nil, errors.New("etcd stopped as it started")
	}
}

func freePort() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port), listener.Close()
}
