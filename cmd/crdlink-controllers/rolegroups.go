package main

import (
	"context"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/controllers/rolegroups"
)

type roleGroupsController struct{}

func (roleGroupsController) addFlags(*pflag.FlagSet) {}

func (roleGroupsController) prepare(logr.Logger) error { return nil }

func (roleGroupsController) addToScheme(scheme *runtime.Scheme) error {
	return v1alpha2.AddToScheme(scheme)
}

func (roleGroupsController) crds() []string {
	group := "." + v1alpha2.GroupVersion.Group
	return []string{"rolebasedgroups" + group, "rolebasedgroupscalingadapters" + group}
}

func (roleGroupsController) start(ctx context.Context, mgr manager.Manager, ready func()) error {
	if err := rolegroups.Setup(ctx, mgr, metav1.NamespaceAll); err != nil {
		return err
	}
	ready()
	return nil
}
