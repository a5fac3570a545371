package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/crdlink/crdlink/cmd/internal/hostaccess"
	"github.com/crdlink/crdlink/internal/sandbox"
)

const simulatedPods, realPods = "simulated", "real"

// clusterFlags describe the cluster to start.
type clusterFlags struct {
	stages []string
	nodes  int
	binDir string
	access hostaccess.Flags

	hostFunctions, offline bool
	pods                   string
	// nodesGiven is set once the flags are parsed.
	nodesGiven func() bool
}

func (f *clusterFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.stages, "stages", nil, "`FILE` of Stages that replace the built-in ones for the kinds it covers (repeatable)")
	cmd.Flags().VarP(cmd.Flags().Lookup("stages").Value, "config", "c", "kwok's name for --stages `FILE`")
	cmd.Flags().BoolVar(&f.hostFunctions, "allow-stage-host-functions", false, "let Stage objects call env, expandenv and getHostByName, so that whoever may write one can read this process's environment")
	cmd.Flags().IntVar(&f.nodes, "nodes", 1, "start with `N` simulated nodes; with --pods=real the default is none")
	f.nodesGiven = func() bool { return cmd.Flags().Changed("nodes") }
	cmd.Flags().BoolVar(&f.offline, "offline", false, "give real pods no way out of the sandbox")
	f.access.Register(cmd.Flags())
	f.registerParts(cmd)
}

// registerParts adds the flags that decide which programs are needed.
func (f *clusterFlags) registerParts(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.pods, "pods", simulatedPods, "`simulated`, or real for a node that runs containers (Linux only)")
	_ = cmd.RegisterFlagCompletionFunc("pods", cobra.FixedCompletions([]string{simulatedPods, realPods}, cobra.ShellCompDirectiveNoFileComp))
	cmd.Flags().StringVar(&f.binDir, "bin-dir", "",
		"`DIR` that holds kube-apiserver, kube-controller-manager and kube-scheduler (default $"+sandbox.BinDirEnv+", else they are found or fetched)")
	_ = cmd.MarkFlagDirname("bin-dir")
}

func (f *clusterFlags) options() (sandbox.Options, error) {
	if f.nodes < 0 || f.nodes > sandbox.MaxNodes {
		return sandbox.Options{}, fmt.Errorf("--nodes %d: give a number from 0 to %d", f.nodes, sandbox.MaxNodes)
	}
	if f.pods != simulatedPods && f.pods != realPods {
		return sandbox.Options{}, fmt.Errorf("--pods: there is no %q; use simulated or real", f.pods)
	}
	opts := sandbox.Options{
		StageFiles: f.stages, AllowStageHostFunctions: f.hostFunctions, Nodes: cmp.Or(f.nodes, sandbox.NoNodes), BinDir: f.binDir,
		RealPods: f.pods == realPods, Offline: f.offline, AllowHostFiles: f.access.Folders, AllowHostDial: f.access.Addresses,
	}
	if opts.RealPods && (f.nodesGiven == nil || !f.nodesGiven()) {
		opts.Nodes = sandbox.NoNodes
	}
	return opts, f.access.Check()
}

// given returns the flags that the user set, as arguments for another command.
func (f *clusterFlags) given(cmd *cobra.Command) []string {
	var args []string
	for name, values := range map[string][]string{"stages": f.stages, "allow-host-files": f.access.Folders, "allow-host-dial": f.access.Addresses} {
		for _, value := range values {
			args = append(args, "--"+name+"="+value)
		}
	}
	for _, name := range []string{"nodes", "bin-dir", "allow-stage-host-functions", "pods", "offline"} {
		if flag := cmd.Flag(name); flag.Changed {
			args = append(args, "--"+name+"="+flag.Value.String())
		}
	}
	return args
}
