package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/spf13/cobra"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // a kubeconfig may name an auth-provider
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/crdlink/crdlink/internal/runners/fakegithub"
	"github.com/crdlink/crdlink/internal/runners/fakegithub/simulator"
)

type serveFlags struct {
	state, context, webhookURL string
	simulate                   bool
}

func serveCommand(at *fakegithub.Remote) *cobra.Command {
	var f serveFlags
	command := &cobra.Command{
		Use:     "serve --address HOST:PORT",
		Short:   "Serve the API under /api/v3/, as Enterprise Server does",
		Example: "  GITHUB_TOKEN=fake fake-github serve --address 127.0.0.1:8080 --context crdlink-sandbox --simulate-runners",
		RunE:    func(command *cobra.Command, _ []string) error { return f.serve(command, *at) },
	}
	flags := command.Flags()
	flags.StringVar(&f.state, "state", "", "keep runners and jobs in this `FILE`, and go on from it")
	flags.BoolVar(&f.simulate, "simulate-runners", false, "register the simulated runner pods that point here, and hand them jobs")
	flags.StringVar(&f.context, "context", "", "the kubeconfig context of those pods")
	flags.StringVar(&f.webhookURL, "webhook-url", "", "send workflow_job events to this loopback `URL`, signed with GITHUB_WEBHOOK_SECRET_TOKEN")
	return command
}

func (f serveFlags) serve(command *cobra.Command, at fakegithub.Remote) error {
	cluster, err := f.cluster()
	if err != nil {
		return err
	}
	secret := strings.TrimSpace(os.Getenv("GITHUB_WEBHOOK_SECRET_TOKEN"))
	if f.webhookURL != "" && secret == "" {
		return errors.New("--webhook-url needs GITHUB_WEBHOOK_SECRET_TOKEN; give it the receiver's secret")
	}
	out := log.New(command.OutOrStdout(), "", log.Ltime)
	hub, err := fakegithub.Start(fakegithub.Options{
		Token: at.Token, Address: at.Address, StateFile: f.state, Limits: fakegithub.UserLimits(),
		WebhookURL: f.webhookURL, WebhookSecret: secret,
		Log: func(line string) { out.Print(line) },
	})
	if err != nil {
		return err
	}
	defer hub.Close()
	hub.Logf("a fake GitHub is at %s; it runs no real jobs", hub.WebURL())
	if cluster != nil {
		return simulator.Run(command.Context(), hub, cluster)
	}
	<-command.Context().Done()
	return nil
}

// cluster returns nil if there is nothing to simulate.
func (f serveFlags) cluster() (*rest.Config, error) {
	if f.simulate != (f.context != "") {
		return nil, errors.New("--simulate-runners and --context go together; a sandbox's context is crdlink-sandbox")
	}
	if !f.simulate {
		return nil, nil
	}
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(
		clientcmd.NewDefaultClientConfigLoadingRules(), &clientcmd.ConfigOverrides{CurrentContext: f.context}).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig (is KUBECONFIG the sandbox's?): %w", err)
	}
	return config, nil
}
