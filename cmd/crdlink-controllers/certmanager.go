package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/crdlink/crdlink/controllers/certmanager"
	"github.com/crdlink/crdlink/internal/startup"
)

// The ways in which the stand-in comes by its CRDs.
const (
	ownCRDs       = "own"
	anyCRDs       = "any"
	installedCRDs = "installed"
)

type certManagerStandIn struct{ source string }

func (c *certManagerStandIn) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&c.source, "cert-manager-crds", ownCRDs,
		"cert-manager-stand-in: `own` creates the CRDs and refuses real ones, any creates those that are missing, and installed waits for them")
}

func (c *certManagerStandIn) prepare(log logr.Logger) error {
	if !slices.Contains([]string{ownCRDs, anyCRDs, installedCRDs}, c.source) {
		return fmt.Errorf("--cert-manager-crds: there is no %q; choose from: own, any, installed", c.source)
	}
	log.Info("This is a stand-in for cert-manager, with self-signed and CA issuers only")
	return nil
}

func (*certManagerStandIn) addToScheme(*runtime.Scheme) error { return nil }

// crds is empty, since start may have to create them.
func (*certManagerStandIn) crds() []string { return nil }

func (c *certManagerStandIn) start(ctx context.Context, mgr manager.Manager, ready func()) error {
	if c.source != installedCRDs {
		if err := certmanager.Register(ctx, mgr.GetClient(), mgr.GetAPIReader(), c.source == ownCRDs); err != nil {
			return err
		}
	}
	for _, crd := range certmanager.CRDs() {
		if err := startup.AwaitCRD(ctx, mgr.GetConfig(), crd); err != nil {
			return err
		}
	}
	if err := certmanager.Setup(ctx, mgr); err != nil {
		return err
	}
	ready()
	return nil
}
