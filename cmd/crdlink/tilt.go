package main

import (
	"context"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/crdlink/crdlink/internal/link/cli"
	"github.com/crdlink/crdlink/internal/tilt"
	"github.com/crdlink/crdlink/internal/tilt/cleanup"
	"github.com/crdlink/crdlink/internal/tilt/down"
	"github.com/crdlink/crdlink/internal/tilt/load"
	"github.com/crdlink/crdlink/internal/tilt/serve"
)

// tiltCommand holds what the extension runs. It is private to the two, and changes with them.
func tiltCommand() *cobra.Command {
	parent := &cobra.Command{Use: "tilt", Hidden: true}
	add := func(name string, args int, run func(ctx context.Context, args []string) error) {
		parent.AddCommand(&cobra.Command{Use: name, Args: cobra.ExactArgs(args), RunE: func(cmd *cobra.Command, args []string) error {
			return run(cmd.Context(), args)
		}})
	}
	addInSession := func(name string, args int, run func(ctx context.Context, session tilt.Session, args []string) error) {
		add(name, args, func(ctx context.Context, args []string) error {
			session, err := tilt.SessionFromEnvironment()
			if err != nil {
				return err
			}
			return run(ctx, session, args)
		})
	}

	add("load", 0, func(context.Context, []string) error { return load.Load(os.Stdin, os.Stdout) })
	add("objects", 0, func(context.Context, []string) error { return load.Objects(os.Stdin, os.Stdout) })
	add("pin", 0, func(context.Context, []string) error { return load.Pin(os.Stdin, os.Stdout) })
	add("down-declare", 0, func(ctx context.Context, _ []string) error { return down.Declare(ctx, os.Stdin, os.Stdout) })
	add("down-drain", 0, func(ctx context.Context, _ []string) error { return down.DrainEarly(ctx, os.Stdin, os.Stderr) })
	add("down-drained", 0, func(context.Context, []string) error { return down.DrainResult(os.Stdin, os.Stdout) })
	add("down-row", 2, func(ctx context.Context, args []string) error { return down.MarkRow(ctx, args[0], args[1], os.Stderr) })
	add("down", 1, func(ctx context.Context, args []string) error { return down.Finish(ctx, args[0], os.Stderr) })
	add("port", 0, func(context.Context, []string) error { return load.Port(os.Stdin, os.Stdout) })
	add("home", 0, func(context.Context, []string) error { return load.Home(os.Stdin, os.Stdout) })
	add("nothing", 0, func(context.Context, []string) error { return nil })
	add("probe", 1, func(ctx context.Context, args []string) error {
		signal.Reset(os.Interrupt, syscall.SIGTERM) // it has nothing to tidy
		if !serve.Probe(ctx, args[0]) {
			return cli.ErrReported
		}
		return nil
	})
	addInSession("start", 2, func(ctx context.Context, session tilt.Session, args []string) error {
		return serve.Start(ctx, session, args[0], args[1])
	})
	addInSession("serve", 1, func(ctx context.Context, session tilt.Session, args []string) error {
		debug.SetGCPercent(50) // there is one of these for each row
		// One stream, so that the cause of a failure is the last thing in the log.
		return serve.Serve(ctx, session, args[0], os.Stderr)
	})
	addInSession("cleanup", 1, func(ctx context.Context, session tilt.Session, args []string) error {
		return cleanup.Run(ctx, session, args[0], os.Stderr)
	})
	return parent
}
