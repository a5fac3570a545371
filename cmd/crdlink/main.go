// Command crdlink applies custom resources and tells when they are really ready, as a row of Tilt or by itself.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	extension "github.com/crdlink/crdlink/extensions/crdlink"
	"github.com/crdlink/crdlink/internal/kube/printable"
	"github.com/crdlink/crdlink/internal/link/cli"
)

func main() {
	// client-go would repeat, in its own words, errors that a row reports anyway.
	klog.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := rootCommand().ExecuteContext(ctx)
	if err != nil && !errors.Is(err, cli.ErrReported) {
		fmt.Fprintln(os.Stderr, "crdlink:", printable.Text(err.Error()))
	}
	stop()
	os.Exit(cli.ExitCode(err))
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "crdlink",
		Short: "Apply custom resources, and tell when they are really ready",
		Long: `Apply custom resources, and tell when they are really ready.

Exit status:
  0    done, and ready
  1    an object failed, or a request did
  2    bad flags or input; nothing was changed
  3    not ready (status), or out of time (apply, wait, delete)
  130  interrupted`,
		Version:       extension.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		Args:          cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return cli.BadInput(fmt.Errorf("there is no command %q; see crdlink --help", args[0]))
			}
			return cmd.Help()
		},
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		// pflag would quote the value, which may be a Secret that was given in place of a path.
		if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok && invalid.GetFlag().Name == "filename" {
			err = errors.New("--filename takes paths, with commas between; pipe YAML or JSON itself to -f -")
		}
		return cli.BadInput(fmt.Errorf("%w; see %s --help", err, cmd.CommandPath()))
	})
	root.AddCommand(applyCommand(), waitCommand(), statusCommand(), deleteCommand(), ciCommand(), tiltCommand())
	return root
}
