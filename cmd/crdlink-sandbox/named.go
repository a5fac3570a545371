package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/crdlink/crdlink/cmd/internal/completion"
	"github.com/crdlink/crdlink/internal/sandbox"
	"github.com/crdlink/crdlink/internal/sandbox/background"
)

const defaultName = "default"

var errInterrupted = errors.New("interrupted")

// named completes a command that acts on the sandbox of --name, until a signal ends ctx.
func named(cmd *cobra.Command, run func(ctx context.Context, name string, s background.Sandbox) error) *cobra.Command {
	name := cmd.Flags().String("name", defaultName, "`NAME` of the sandbox; several can run at once")
	completion.Lookup(cmd, "name", background.Names)
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) > 0 {
			return fmt.Errorf("%s takes no arguments: to name a sandbox, use --name", cmd.Name())
		}
		return nil
	}
	cmd.RunE = func(*cobra.Command, []string) error {
		s, err := background.Named(*name)
		if err != nil {
			return err
		}
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		err = run(ctx, *name, s)
		if err != nil && ctx.Err() != nil {
			return errInterrupted
		}
		return err
	}
	return cmd
}

func upCommand() *cobra.Command {
	var flags clusterFlags
	cmd := &cobra.Command{
		Use:     "up",
		Short:   "Start a sandbox that runs in the background until `down`",
		Long:    "Start a sandbox that runs in the background until `down`.\n" + aboutPods,
		Example: "  crdlink-sandbox up\n  export KUBECONFIG=\"$(crdlink-sandbox kubeconfig)\"",
	}
	flags.register(cmd)
	return named(cmd, func(ctx context.Context, name string, s background.Sandbox) error {
		if slices.Contains(flags.stages, "-") || slices.Contains(flags.stages, "/dev/stdin") {
			return errors.New("--stages: a background sandbox cannot read standard input; save the Stages to a file")
		}
		opts, err := flags.options()
		if err != nil {
			return err
		}
		if _, err := s.Kubeconfig(); err != nil {
			// The background process could fetch them too, but nobody would see its progress.
			opts.FetchProgress = os.Stderr
			if _, err := sandbox.Prepare(ctx, opts); err != nil {
				return err
			}
		}
		self, err := os.Executable()
		if err != nil {
			return err
		}
		nameFlag := ""
		if name != defaultName {
			nameFlag = " --name " + name
		}

		given := flags.given(cmd)
		state := "ready"
		err = s.Up(ctx, exec.Command(self, append([]string{"serve", "--name=" + name}, given...)...), os.Stderr)
		switch {
		case errors.Is(err, background.ErrRunning) && len(given) > 0:
			return fmt.Errorf("%w, so the flags cannot take effect: run `crdlink-sandbox down%s` first, or choose another --name", err, nameFlag)
		case errors.Is(err, background.ErrRunning):
			state = "already running"
		case err != nil:
			return err
		}
		kubeconfig, err := s.Kubeconfig()
		if err == nil {
			say("sandbox %q is %s. %s To use it:\n  export KUBECONFIG=\"$(%s kubeconfig%s)\"", name, state, describePods(kubeconfig), os.Args[0], nameFlag)
		}
		return err
	})
}

// serveCommand is the background process of `up`.
func serveCommand() *cobra.Command {
	var flags clusterFlags
	cmd := &cobra.Command{Use: "serve", Hidden: true}
	flags.register(cmd)
	return named(cmd, func(ctx context.Context, _ string, s background.Sandbox) error {
		opts, err := flags.options()
		if err != nil {
			return err
		}
		return s.Serve(ctx, opts)
	})
}

func downCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "down", Short: "Stop a background sandbox and remove everything in it"}
	return named(cmd, func(ctx context.Context, name string, s background.Sandbox) error {
		wasRunning, err := s.Down(ctx)
		switch {
		case err != nil:
			return err
		case wasRunning:
			say("sandbox %q is stopped and removed", name)
		default:
			say("sandbox %q was not running", name)
		}
		return nil
	})
}

func kubeconfigCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "kubeconfig", Short: "Print the path of a background sandbox's kubeconfig"}
	return named(cmd, func(_ context.Context, _ string, s background.Sandbox) error {
		path, err := s.Kubeconfig()
		if err != nil {
			// An empty KUBECONFIG would send the user's next command to their own cluster.
			path = os.DevNull
		}
		_, printErr := fmt.Println(path)
		return errors.Join(err, printErr)
	})
}
