// Package foreground runs one command against a sandbox that lasts as long as the command.
package foreground

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/crdlink/crdlink/internal/sandbox"
)

// Exit statuses, as a shell gives them.
const (
	statusFailed        = 1
	statusNotExecutable = 126
	statusNotFound      = 127
	statusSignalBase    = 128
)

// Run starts a sandbox, calls onReady, runs argv with KUBECONFIG set, and stops
// the sandbox. It takes over this process's signals and returns the status to
// exit with: the command's own unless err is set.
func Run(opts sandbox.Options, argv []string, onReady func(kubeconfig string)) (status int, err error) {
	if _, err := exec.LookPath(argv[0]); err != nil {
		status = statusNotExecutable
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			status = statusNotFound
		}
		return status, fmt.Errorf("cannot run the command, so no sandbox was started: %w", err)
	}

	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	defer signal.Stop(signals)

	cluster, interruption, err := startUnlessInterrupted(opts, signals)
	if interruption != 0 {
		return statusSignalBase + int(interruption), err
	}
	if err != nil {
		return statusFailed, err
	}
	onReady(cluster.Kubeconfig)

	status, err = runCommand(cluster, argv, signals)
	// A command that passed proves nothing if the cluster broke under it.
	err = errors.Join(err, cluster.Stop(), cluster.Err())
	if err != nil {
		return statusFailed, err
	}
	return status, nil
}

func startUnlessInterrupted(opts sandbox.Options, signals chan os.Signal) (*sandbox.Cluster, syscall.Signal, error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var (
		cluster *sandbox.Cluster
		err     error
	)
	returned := make(chan struct{})
	go func() {
		defer close(returned)
		cluster, err = sandbox.Start(ctx, opts)
	}()

	select {
	case <-returned:
		return cluster, 0, err
	case sig := <-signals:
		// Reading Stages from a pipe cannot be cancelled, so a second signal must be able to kill us.
		signal.Stop(signals)
		cancel()
		<-returned
		var stopErr error
		if cluster != nil {
			stopErr = cluster.Stop()
		}
		return nil, sig.(syscall.Signal), stopErr
	}
}

// runCommand returns only once the command has ended, so that the cluster outlives its shutdown.
func runCommand(cluster *sandbox.Cluster, argv []string, signals <-chan os.Signal) (int, error) {
	cmd, err := startCommand(argv, "KUBECONFIG="+cluster.Kubeconfig)
	if err != nil {
		return 0, err
	}
	died := cluster.Done()
	for {
		select {
		case sig := <-signals:
			cmd.forward(sig.(syscall.Signal))
		case <-died:
			died = nil
			cmd.terminate()
		case <-cmd.exited:
			return cmd.finish(), nil
		}
	}
}
