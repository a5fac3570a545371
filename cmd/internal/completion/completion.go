// Package completion gives the shell values to offer for a command's flags.
package completion

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"
)

// OneOf offers fixed values.
func OneOf(cmd *cobra.Command, flag string, values ...string) {
	Lookup(cmd, flag, func() []string { return values })
}

// Lookup offers values that are found when the shell asks.
func Lookup(cmd *cobra.Command, flag string, values func() []string) {
	register(cmd, flag, func(string) []string { return values() })
}

// ListOf offers the values that a comma-separated list does not hold yet.
func ListOf(cmd *cobra.Command, flag string, values []string) {
	register(cmd, flag, func(typed string) (lists []string) {
		head := typed[:strings.LastIndex(typed, ",")+1]
		for _, value := range values {
			if !slices.Contains(strings.Split(head, ","), value) {
				lists = append(lists, head+value)
			}
		}
		return lists
	})
}

// Contexts offers, for --context, those of --kubeconfig or of the default kubeconfig. It asks no cluster.
func Contexts(cmd *cobra.Command) {
	Lookup(cmd, "context", func() []string {
		rules := clientcmd.NewDefaultClientConfigLoadingRules()
		rules.ExplicitPath = cmd.Flag("kubeconfig").Value.String()
		config, err := rules.Load()
		if err != nil {
			return nil
		}
		return slices.Sorted(maps.Keys(config.Contexts))
	})
}

// register panics if there is no such flag, as pflag does for other mistakes in wiring.
func register(cmd *cobra.Command, flag string, values func(typed string) []string) {
	err := cmd.RegisterFlagCompletionFunc(flag, func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return values(typed), cobra.ShellCompDirectiveNoFileComp
	})
	if err != nil {
		panic(err)
	}
}
