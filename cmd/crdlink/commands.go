package main

import (
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/crdlink/crdlink/cmd/internal/completion"
	"github.com/crdlink/crdlink/internal/link/cli"
	"github.com/crdlink/crdlink/internal/link/row"
)

func applyCommand() *cobra.Command {
	var wait bool
	cmd, request := newCommand("apply -f FILE...", "Wait for the kinds, apply, and wait until all is ready", `  crdlink apply -f operator.yaml -f kafka.yaml -n kafka
  helm template ./chart | crdlink apply -f - --name chart`)
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return request.With(args).Apply(cmd.Context(), wait) }
	cmd.Flags().BoolVar(&wait, "wait", true, "wait until the objects and their pods are ready")
	cmd.Flags().StringVar(&request.Name, "name", "", "keep an inventory under this name, and prune what has left the files since")
	cmd.Flags().BoolVar(&request.DryRun, "dry-run", false, "say what would be created, changed, replaced, pruned or kept, and change nothing")
	addWaitFlags(cmd.Flags(), request)
	return cmd
}

func waitCommand() *cobra.Command {
	cmd, request := newCommand("wait [-f FILE]... [KIND/NAME]...", "Wait until objects and their pods are ready", `  crdlink wait kafka/events -n kafka
  crdlink wait --kind Kafka.kafka.strimzi.io --timeout 1m`)
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return request.With(args).Wait(cmd.Context()) }
	addWaitFlags(cmd.Flags(), request)
	return cmd
}

func statusCommand() *cobra.Command {
	var offline bool
	var output string
	cmd, request := newCommand("status [-f FILE]... [KIND/NAME]...", "Say whether objects are ready, and why not", `  crdlink status kafka/events -n kafka
  kubectl get kafkas -A -o yaml | crdlink status --offline -f - -o json`)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return request.With(args).Status(cmd.Context(), offline, output)
	}
	cmd.Flags().BoolVar(&offline, "offline", false, "judge the objects as they are saved in the files, without a cluster")
	cmd.Flags().StringVarP(&output, "output", "o", "table", "table or json")
	completion.OneOf(cmd, "output", "table", "json")
	addJudgeFlags(cmd.Flags(), request)
	return cmd
}

func deleteCommand() *cobra.Command {
	var namespaces bool
	cmd, request := newCommand("delete -f FILE...", "Delete custom resources, wait for their finalizers, then delete the rest", "  crdlink delete -f operator.yaml -f kafka.yaml -n kafka")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request.TimeoutGiven = cmd.Flags().Changed("timeout")
		return request.With(args).Delete(cmd.Context(), namespaces)
	}
	cmd.Flags().StringVar(&request.Name, "name", "", "delete what was applied under this name, and its inventory")
	cmd.Flags().BoolVar(&request.DryRun, "dry-run", false, "say what would be deleted or kept, and change nothing")
	cmd.Flags().BoolVar(&namespaces, "delete-namespaces", false, "delete namespaces too")
	cmd.Flags().DurationVar(&request.Timeout, "timeout", time.Minute, "how long each round of finalizers may take; 0 for no limit")
	return cmd
}

// newCommand returns a command with kubectl's flags for choosing files and a cluster.
func newCommand(use, short, example string) (*cobra.Command, *cli.Request) {
	rules, overrides := clientcmd.NewDefaultClientConfigLoadingRules(), &clientcmd.ConfigOverrides{}
	request := &cli.Request{
		Spec:       row.Spec{Names: cli.FlagNames},
		Kubeconfig: clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides),
		In:         os.Stdin, Out: os.Stdout, Err: os.Stderr,
	}
	cmd := &cobra.Command{Use: use, Short: short, Example: example}
	cmd.PreRun = func(*cobra.Command, []string) {
		request.Spec.Namespace = overrides.Context.Namespace
		request.Context = overrides.CurrentContext
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringSliceVarP(&request.Files, "filename", "f", nil, "a YAML or JSON file, a folder of them, or - for standard input")
	flags.BoolVarP(&request.Recursive, "recursive", "R", false, "read the folders inside folders too")
	flags.StringVar(&rules.ExplicitPath, "kubeconfig", "", "the kubeconfig file to use")
	clientcmd.BindOverrideFlags(overrides, flags, clientcmd.RecommendedConfigOverrideFlags(""))
	completion.Contexts(cmd)
	// All of kubectl's connection flags work; the help lists the everyday ones.
	flags.VisitAll(func(flag *pflag.Flag) {
		switch flag.Name {
		case "namespace":
			flag.Usage = "the namespace for objects that name none"
		case "context":
			flag.Usage = "the kubeconfig context to use"
		case "filename", "recursive", "kubeconfig":
		default:
			flag.Hidden = true
		}
	})
	return cmd, request
}

func addWaitFlags(flags *pflag.FlagSet, request *cli.Request) {
	flags.DurationVar(&request.Timeout, "timeout", row.DefaultTimeout, "how long to wait; 0 for no limit")
	flags.DurationVar(&request.GracePeriod, "grace-period", row.DefaultGracePeriod, "how long to bear a failure that may pass, once nothing else is on its way")
	addJudgeFlags(flags, request)
}

func addJudgeFlags(flags *pflag.FlagSet, request *cli.Request) {
	flags.StringSliceVar(&request.Spec.Kinds, "kind", nil, "a kind that must be served too, as Kind.group or plural.group")
	flags.StringArrayVar(&request.Selectors, "pod-selector", nil, "labels, as a=b,c=d, of pods that ownership does not reach")
	flags.StringArrayVar(&request.IgnorePods, "ignore-pods", nil, "labels, as a=b,c=d, of pods that do not count")
	flags.StringSliceVar(&request.Spec.PodNamespaces, "pod-namespace", nil, "another namespace in which to look for pods")
	flags.StringVar(&request.Spec.Ready, "ready", "", "a jq expression that is true for a custom resource that is ready")
	flags.StringVar(&request.Spec.Failed, "failed", "", "a jq expression that is true for a custom resource that has failed for good")
	flags.StringArrayVar(&request.Overrides, "overrides", nil, "exceptions for some objects, as YAML or JSON: '{job/restore: {wait: false}}'")
}
