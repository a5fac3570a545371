package main

import (
	"context"
	"encoding/json"
	"os"

	"github.com/spf13/cobra"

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
	add("kind", 0, func(context.Context, []string) error { return load.Kind(os.Stdin, os.Stdout) })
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
	addInSession("helper", 0, func(ctx context.Context, session tilt.Session, _ []string) error {
		return serve.RunHelper(ctx, session, os.Stderr)
	})
	// A client prints to one stream, so that the cause of a failure is the last thing in the log.
	addInSession("serve", 2, func(ctx context.Context, session tilt.Session, args []string) error {
		return serve.RunClient(ctx, session, serve.Client{Request: serve.Request{Row: args[0], Hash: args[1]}}, os.Stderr)
	})
	addInSession("follow", 2, func(ctx context.Context, session tilt.Session, args []string) error {
		return serve.RunClient(ctx, session, serve.Client{Request: serve.Request{Row: args[0], Hash: args[1], Follower: true}}, os.Stderr)
	})
	addInSession("rejoin", 1, func(ctx context.Context, session tilt.Session, args []string) error {
		var client serve.Client
		if err := json.Unmarshal([]byte(args[0]), &client); err != nil {
			return err
		}
		return serve.RunClient(ctx, session, client, os.Stderr)
	})
	addInSession("cleanup", 1, func(ctx context.Context, session tilt.Session, args []string) error {
		return cleanup.Run(ctx, session, args[0], serve.ServedRows(session), os.Stderr)
	})
	return parent
}
