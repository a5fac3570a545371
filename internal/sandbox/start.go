package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/go-logr/logr"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

func (c *Cluster) start(opts Options, binaries map[string]string, stages stageSet) error {
	dir, err := newFolder(opts.Dir)
	if err != nil {
		return err
	}
	c.Dir = dir.path
	c.onStop(dir.remove)
	c.group, err = newProcessGroup(c.Dir)
	if err != nil {
		return err
	}
	c.onStop(c.group.kill)

	port, release, err := reservePort()
	if err != nil {
		return fmt.Errorf("finding a free port for the API server: %w", err)
	}
	c.onStop(release)
	contextName := ContextName
	if opts.RealPods {
		contextName = RealContextName
	}
	creds, err := writeCredentials(c.Dir, port, contextName)
	if err != nil {
		return fmt.Errorf("writing credentials: %w", err)
	}
	c.Kubeconfig = filepath.Join(c.Dir, kubeconfigFile)
	c.Config = creds.admin
	c.client, err = kubernetes.NewForConfig(c.Config)
	if err != nil {
		return err
	}

	if opts.RealPods {
		if err := c.startRealNode(opts, binaries[nodeTools], creds, port); err != nil {
			return err
		}
	}
	if err := c.startNetwork(opts); err != nil {
		return err
	}

	// The API server spends its first moments loading, and etcd starts meanwhile.
	store, err := listenForEtcd(c.Dir)
	if err != nil {
		return err
	}
	c.onStop(store.stop)
	if c.skipper != nil {
		store.afterWrite = c.skipper.AfterWrite
	}
	c.apiServer, err = c.launch(binaries[apiServer], apiServerFlags(c.Dir, port, store.url(), opts.APIServerFlags), nil)
	if err != nil {
		return err
	}
	c.onStop(func() error { return c.apiServer.kill() })
	if err := store.start(c.life, creds.etcdTLS, c.end); err != nil {
		return err
	}
	return c.startClients(opts, binaries, stages, creds)
}

// startClients starts all that needs the API server. That idles for a second before
// it writes its default roles and priority classes, and they use the time.
func (c *Cluster) startClients(opts Options, binaries map[string]string, stages stageSet, creds *credentials) error {
	if err := c.awaitAPIServer(c.life, defaultRoles, defaultPriorityClasses); err != nil {
		return err
	}
	scheduling, err := c.launch(binaries[scheduler], schedulerFlags(c.Dir), nil)
	if err != nil {
		return err
	}
	c.onStop(scheduling.kill)

	// The controller manager looks for a healthy API server only once a second, and for only
	// ten. So it loads now, and then waits for its kubeconfig until there is one.
	awaited, kubeconfig, err := os.Pipe()
	if err != nil {
		return err
	}
	defer awaited.Close()
	// Closed any sooner, the pipe would end it, and that death would hide why the start failed.
	c.onStop(func() error { _ = kubeconfig.Close(); return nil })
	managing, err := c.launch(binaries[controllerManager], controllerManagerFlags(c.Dir), awaited)
	if err != nil {
		return err
	}
	c.onStop(managing.kill)

	if c.metrics != nil {
		c.supervise(func() error { return c.keepMetricsAPI(c.life) })
	}
	if !opts.Bare {
		if err := c.playNodes(opts, stages, creds); err != nil {
			return err
		}
	}
	if err := c.awaitAPIServer(c.life); err != nil {
		return err
	}
	if c.skipper != nil {
		c.supervise(func() error { c.skipper.Run(c.life); return context.Cause(c.life) })
	}
	_, err = kubeconfig.Write(creds.kubeconfig)
	if err := errors.Join(err, kubeconfig.Close()); err != nil {
		return fmt.Errorf("handing %s its kubeconfig: %w", controllerManager, err)
	}
	if opts.RealPods {
		if err := c.joinRealNode(c.life); err != nil {
			return err
		}
	}
	if !opts.Bare {
		if err := c.await(c.life, apiServer, c.checkKwokKinds); err != nil {
			return err
		}
	}
	if c.metrics != nil {
		if err := c.await(c.life, apiServer, c.checkMetricsAPI); err != nil {
			return err
		}
	}
	return c.awaitScheduling(c.life)
}

// internalConfig is for the components inside this process, whose terminal belongs to the user's command.
func (c *Cluster) internalConfig() *rest.Config {
	config := rest.CopyConfig(c.Config)
	config.WarningHandler = rest.NoWarnings{}
	return config
}

// launch starts a component whose death ends the cluster.
func (c *Cluster) launch(binary string, flags []string, input io.Reader) (*process, error) {
	return c.group.start(binary, flags, input, filepath.Join(c.Dir, filepath.Base(binary)+".log"), c.end)
}

func (c *Cluster) playNodes(opts Options, stages stageSet, creds *credentials) error {
	logFile, err := openLog(filepath.Join(c.Dir, "stages.log"))
	if err != nil {
		return err
	}
	c.onStop(logFile.Close)
	log := logr.FromSlogHandler(slog.NewTextHandler(logFile, nil))
	wait, err := startNodes(logr.NewContext(c.life, log), nodeSetup{
		options:     opts,
		stages:      stages,
		config:      c.internalConfig(),
		log:         log,
		listener:    c.kubelet,
		servingCert: creds.kubeletServing,
		clientCAs:   creds.kubeletClientCAs,
		metrics:     c.metrics,
		proxyCAs:    creds.proxyClientCAs,
		router:      c.router,
	})
	if err != nil {
		return fmt.Errorf("starting the simulated nodes: %w", cmp.Or(context.Cause(c.life), err))
	}
	c.supervise(func() error { return died("the Stage controller", wait(), logFile.Name()) })
	return nil
}

// supervise runs a component inside this process. It must return when the cluster ends; if it returns sooner, it ends the cluster.
func (c *Cluster) supervise(run func() error) {
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		c.end(run())
	}()
	c.onStop(func() error { <-ended; return nil })
}
