package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	stdlog "log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdlink/crdlink/internal/sandbox/node"
	"github.com/crdlink/crdlink/internal/sandbox/node/layout"
	"github.com/crdlink/crdlink/internal/sandbox/registry"
	"github.com/crdlink/crdlink/internal/sandbox/relay"
)

// Registry is the address of the one that the node pulls from. It is empty unless pods are real.
func (c *Cluster) Registry() string { return c.registry }

// startRealNode comes before the API server, so that containerd starts meanwhile.
func (c *Cluster) startRealNode(opts Options, tools string, creds *credentials, apiPort int) error {
	self, selfErr := os.Executable()
	files, filesErr := creds.nodeFiles()
	pushes, listenErr := c.listen("the registry")
	log, logErr := openLog(filepath.Join(c.Dir, "node.log"))
	if err := errors.Join(selfErr, filesErr, listenErr, logErr); err != nil {
		return err
	}
	c.onStop(log.Close)
	port := pushes.Addr().(*net.TCPAddr).Port
	c.registry = fmt.Sprint("localhost:", port)
	settings := layout.Settings{Dir: c.Dir, Tools: tools, RegistryPort: port, PauseImage: c.registry + "/" + registry.PauseImage, Offline: opts.Offline, Proxies: proxyVariables()}
	var err error
	c.node, err = node.Start(node.Options{Settings: settings, Program: self, Files: files, Log: log})
	if err != nil {
		return fmt.Errorf("starting the node: %w", err)
	}
	context.AfterFunc(c.life, c.node.Kill)
	c.supervise(func() error {
		component, err := c.node.Wait()
		if component != "" {
			return died(component, errors.New("it has ended the node"), filepath.Join(c.Dir, layout.SharedFolder, component+".log"))
		}
		return died("the node", err, log.Name())
	})

	fromNode, err := c.node.Listen(layout.APISocket)
	if err != nil {
		return err
	}
	c.supervise(func() error {
		return relay.Forward(c.life, fromNode, "tcp", net.JoinHostPort(loopback, strconv.Itoa(apiPort)))
	})
	if !opts.Offline {
		if err := c.startUplink(tools); err != nil {
			return err
		}
	}
	return c.startRegistry(pushes, opts.Offline, log)
}

// proxyVariables are for the pulls that containerd makes itself. Go never uses a proxy for loopback.
func proxyVariables() (env []string) {
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"} {
		if value := cmp.Or(os.Getenv(name), os.Getenv(strings.ToLower(name))); value != "" {
			env = append(env, name+"="+value)
		}
	}
	return env
}

func (c *Cluster) startUplink(tools string) error {
	flags := []string{"--configure", "--mtu=65520", "--disable-host-loopback", strconv.Itoa(c.node.PID()), layout.UplinkDevice}
	uplink, err := c.launch(filepath.Join(tools, "slirp4netns"), flags, nil)
	if err == nil {
		c.onStop(uplink.kill)
	}
	return err
}

func (c *Cluster) startRegistry(pushes net.Listener, offline bool, log *os.File) error {
	cache, cacheErr := cacheFolder(registry.CacheFolder)
	images, err := registry.New(registry.Options{Dir: filepath.Join(c.Dir, "registry"), Cache: cache, Offline: offline, Log: log})
	pulls, listenErr := c.node.Listen(layout.RegistrySocket)
	if err := errors.Join(cacheErr, err, listenErr); err != nil {
		return fmt.Errorf("starting the registry: %w", err)
	}
	for listener, handler := range map[net.Listener]http.Handler{pushes: images.Pushed, pulls: images} {
		server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute, ErrorLog: stdlog.New(log, "", stdlog.LstdFlags)}
		context.AfterFunc(c.life, func() { _ = server.Close() })
		c.supervise(func() error { return died("the registry", server.Serve(listener), log.Name()) })
	}
	return registry.PushOwnImages(c.life, pushes.Addr().String())
}

// joinRealNode returns once the node is Ready.
func (c *Cluster) joinRealNode(ctx context.Context) error {
	if err := c.await(ctx, apiServer, c.applyAddOns); err != nil {
		return err
	}
	c.node.StartKubelet()
	return c.await(ctx, filepath.Join(layout.SharedFolder, "kubelet"), func(ctx context.Context) error {
		joined, err := c.client.CoreV1().Nodes().Get(ctx, layout.Name, metav1.GetOptions{})
		if err == nil && !isReady(joined) {
			return errors.New("its node is not Ready")
		}
		return err
	})
}
