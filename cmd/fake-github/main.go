// Command fake-github stands in for GitHub on loopback, so that pools of runners can be tried without an account.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/crdlink/crdlink/extensions/crdlink"
	"github.com/crdlink/crdlink/internal/runners/fakegithub"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := newCommand().ExecuteContext(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "fake-github:", err)
		os.Exit(1)
	}
}

func newCommand() *cobra.Command {
	var at fakegithub.Remote
	command := &cobra.Command{
		Use:   "fake-github",
		Short: "Stand in for GitHub's runner API, on loopback",
		Long: "Stand in for GitHub's runner API, on loopback.\n\n" +
			"Every command needs the same GITHUB_TOKEN. Make one up: it is no real token.",
		Version:       crdlink.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	command.SetFlagErrorFunc(func(c *cobra.Command, err error) error {
		return fmt.Errorf("%w: see `%s --help`", err, c.CommandPath())
	})
	for _, sub := range []*cobra.Command{serveCommand(&at), queueCommand(&at), statusCommand(&at)} {
		sub.Args = cobra.NoArgs
		sub.Flags().StringVar(&at.Address, "address", "", "the fake's loopback `HOST:PORT`")
		sub.PreRunE = func(*cobra.Command, []string) error { return complete(&at) }
		command.AddCommand(sub)
	}
	return command
}

func complete(at *fakegithub.Remote) error {
	if at.Address == "" {
		return errors.New("--address is required, such as --address 127.0.0.1:8080")
	}
	at.Token = strings.TrimSpace(os.Getenv("GITHUB_TOKEN"))
	if at.Token == "" {
		return errors.New("GITHUB_TOKEN is not set; make one up, and give the same one to the fake and to its clients")
	}
	return nil
}
