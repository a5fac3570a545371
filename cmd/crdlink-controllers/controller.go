package main

import (
	"context"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// controller is one choice of --controllers. Each has a file of its own and a line in main.
type controller interface {
	addFlags(flags *pflag.FlagSet)
	// prepare checks the flags and reads files, before the cluster is contacted.
	prepare(log logr.Logger) error
	addToScheme(scheme *runtime.Scheme) error
	// crds names, as plural.group, the CRDs that must be established before start is called.
	crds() []string
	// start adds the controller to a running manager, or runs it until ctx ends. It calls ready once the controller
	// has seen the objects that it works on. An error ends the program.
	start(ctx context.Context, mgr manager.Manager, ready func()) error
}
