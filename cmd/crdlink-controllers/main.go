// Command crdlink-controllers runs crdlink's controllers against any cluster, in one manager.
package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/crdlink/crdlink/cmd/internal/completion"
	"github.com/crdlink/crdlink/extensions/crdlink"
	"github.com/crdlink/crdlink/internal/kube/interruptible"
)

func main() {
	command := newCommand(map[string]controller{
		"cert-manager-stand-in": &certManagerStandIn{},
		"runners":               &runnersController{},
		"nodereadiness":         &nodeReadinessController{},
		"rolegroups":            &roleGroupsController{},
		"stages":                &stagesController{},
	})
	if err := command.ExecuteContext(signals.SetupSignalHandler()); err != nil {
		fmt.Fprintln(os.Stderr, "crdlink-controllers:", err)
		if errors.Is(err, context.Canceled) {
			os.Exit(130)
		}
		os.Exit(1)
	}
}

func newCommand(known map[string]controller) *cobra.Command {
	var (
		names   []string
		options managerOptions
		logging logOptions
	)
	choices := strings.Join(slices.Sorted(maps.Keys(known)), ", ")
	command := &cobra.Command{
		Use:           "crdlink-controllers --controllers=NAME[,NAME...]",
		Short:         "Run crdlink's controllers against a cluster",
		Example:       "  crdlink-controllers --controllers=stages --manage-nodes-with-label-selector=type=fake",
		Version:       crdlink.Version(),
		Args:          cobra.NoArgs,
		SilenceErrors: true,
		SilenceUsage:  true,
		RunE: func(command *cobra.Command, _ []string) error {
			if len(names) == 0 {
				return errors.New("no controller was chosen; pass --controllers with any of: " + choices)
			}
			log, err := logging.newLogger(command.ErrOrStderr())
			if err != nil {
				return err
			}
			chosen := map[string]controller{}
			for _, name := range names {
				chosen[name] = known[name]
				if chosen[name] == nil {
					return fmt.Errorf("--controllers: there is no %q; choose from: %s", name, choices)
				}
			}
			for name, c := range chosen {
				if err := interruptible.Run(command.Context(), func() error { return c.prepare(log.WithName(name)) }); err != nil {
					return fmt.Errorf("%s: %w", name, err)
				}
			}
			return runManager(command.Context(), log, options, chosen)
		},
	}
	command.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		return fmt.Errorf("%w: see `crdlink-controllers --help`", err)
	})
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringSliceVar(&names, "controllers", nil, "the controllers to run: "+choices)
	options.addFlags(flags)
	logging.addFlags(flags)
	completion.ListOf(command, "controllers", slices.Sorted(maps.Keys(known)))
	completion.Contexts(command)
	for _, name := range slices.Sorted(maps.Keys(known)) {
		known[name].addFlags(flags)
	}
	return command
}
