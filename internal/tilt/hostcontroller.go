package tilt

import (
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// hostCommand is a controller that runs as a local resource. Tilt starts none of
// those under `tilt down`, so it is started again for its finalizers.
type hostCommand struct {
	Args []string          `json:"args"`
	Env  map[string]string `json:"env,omitempty"`
	Dir  string            `json:"dir"`
}

// start returns a function that stops the command and waits for it.
func (h hostCommand) start(ctx context.Context, session Session, out io.Writer) (stop func(), err error) {
	ctx, cancel := context.WithCancel(ctx)
	cmd := exec.CommandContext(ctx, h.Args[0], h.Args[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = h.Dir, os.Environ(), out, out
	for name, value := range h.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	cmd.Env = append(cmd.Env, "KUBECONFIG="+pinnedKubeconfig(session.Folder))
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 5*time.Second
	if err := cmd.Start(); err != nil {
		cancel()
		return nil, fmt.Errorf("starting a controller for its finalizers: %w", err)
	}
	return func() { cancel(); _ = cmd.Wait() }, nil
}

// The kernel gives none of these ports to outgoing connections, so one stays free until its row starts.
// Port takes from the first portCount, and Home from the next.
const firstPort, portCount = 11000, 4500

// Home answers with a port and a file that are the same whenever this project runs on this cluster, for
// a server that pods know by its address and that `tilt down` has to find as `tilt up` left it.
func Home(in io.Reader, out io.Writer) error {
	return answer(in, out, func(c call) (reply, error) {
		session := c.Tilt.session()
		config, err := session.kubeconfig().ClientConfig()
		if err != nil {
			return reply{}, fmt.Errorf("reading the kubeconfig: %w", err)
		}
		id := shortHash(session.Project, c.Row, config.Host, string(config.CAData))
		path, err := privatePath(id + ".json")
		return reply{Port: firstPort + portCount + int(crc32.ChecksumIEEE([]byte(id))%portCount), Path: path}, err
	})
}

// Port answers with a free loopback port, for a host controller's health check.
func Port(in io.Reader, out io.Writer) error {
	return answer(in, out, func(call) (reply, error) {
		var err error
		for range 100 {
			var listener net.Listener
			port := firstPort + rand.IntN(portCount)
			if listener, err = net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
				return reply{Port: port}, listener.Close()
			}
		}
		return reply{}, fmt.Errorf("finding a free port: %w", err)
	})
}
