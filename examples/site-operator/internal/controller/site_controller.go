// Package controller gives each Site a Deployment, and an entry in a directory that all Sites share.
package controller

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	webv1 "github.com/crdlink/crdlink/examples/site-operator/api/v1"
)

const (
	// The directory is in the operator's namespace, where no Site can own it. Hence the finalizer.
	finalizer = "web.example.com/directory"
	siteLabel = "web.example.com/site"
)

// +kubebuilder:rbac:groups=web.example.com,resources=sites,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=web.example.com,resources=sites/status,verbs=patch
// +kubebuilder:rbac:groups=web.example.com,resources=sites/finalizers,verbs=update
// +kubebuilder:rbac:groups=apps,resources=deployments,verbs=get;list;watch;create;patch
// +kubebuilder:rbac:groups="",resources=configmaps,verbs=create;patch;delete

// SiteReconciler reconciles Sites.
type SiteReconciler struct {
	client.Client
	// Namespace is the operator's own.
	Namespace string
}

// SetupWithManager registers the controller.
func (r *SiteReconciler) SetupWithManager(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).For(&webv1.Site{}).Owns(&appsv1.Deployment{}).Complete(r)
}

// Reconcile brings one Site's objects into line with it.
func (r *SiteReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	site := &webv1.Site{}
	err := r.Get(ctx, request.NamespacedName, site)
	switch {
	case err != nil:
	case site.DeletionTimestamp != nil:
		err = r.unlist(ctx, site)
	default:
		err = r.serve(ctx, site)
	}
	return ctrl.Result{}, client.IgnoreNotFound(err)
}

func (r *SiteReconciler) serve(ctx context.Context, site *webv1.Site) error {
	if before := site.DeepCopy(); controllerutil.AddFinalizer(site, finalizer) {
		if err := r.Patch(ctx, site, client.MergeFrom(before)); err != nil {
			return err
		}
	}
	if err := r.list(ctx, site); err != nil {
		return err
	}
	servers := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: site.Namespace, Name: site.Name}}
	if _, err := controllerutil.CreateOrPatch(ctx, r.Client, servers, func() error { return r.shape(servers, site) }); err != nil {
		return client.IgnoreAlreadyExists(err) // the cache is about to bring it
	}
	return r.writeStatus(ctx, site, servers)
}

func (r *SiteReconciler) shape(servers *appsv1.Deployment, site *webv1.Site) error {
	labels := map[string]string{siteLabel: site.Name}
	servers.Spec.Replicas = site.Spec.Replicas
	servers.Spec.Selector = &metav1.LabelSelector{MatchLabels: labels}
	servers.Spec.Template.Labels = labels
	pod := &servers.Spec.Template.Spec
	if len(pod.Containers) == 0 {
		pod.Containers = []corev1.Container{{
			Name:           "server",
			ReadinessProbe: &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Port: intstr.FromInt(8080)}}, PeriodSeconds: 1},
		}}
	}
	pod.Containers[0].Image = site.Spec.Image
	pod.Containers[0].Env = []corev1.EnvVar{{Name: "SITE_HOST", Value: site.Spec.Host}}
	return ctrl.SetControllerReference(site, servers, r.Scheme())
}

func (r *SiteReconciler) writeStatus(ctx context.Context, site *webv1.Site, servers *appsv1.Deployment) error {
	wanted, have := ptr.Deref(site.Spec.Replicas, 1), servers.Status
	ready := metav1.Condition{Type: "Ready", Status: metav1.ConditionFalse, Reason: "Starting", Message: "its servers are starting", ObservedGeneration: site.Generation}
	if have.ObservedGeneration == servers.Generation && have.UpdatedReplicas == wanted && have.AvailableReplicas == wanted && have.Replicas == wanted {
		ready.Status = metav1.ConditionTrue
		ready.Reason = "Serving"
		ready.Message = "serving " + site.Spec.Host
	}
	before := site.DeepCopy()
	site.Status.ObservedGeneration = site.Generation
	if !meta.SetStatusCondition(&site.Status.Conditions, ready) {
		return nil
	}
	return r.Status().Patch(ctx, site, client.MergeFrom(before))
}

func (r *SiteReconciler) entry(site *webv1.Site) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: "site." + site.Namespace + "." + site.Name}}
}

func (r *SiteReconciler) list(ctx context.Context, site *webv1.Site) error {
	entry := corev1ac.ConfigMap(r.entry(site).Name, r.Namespace).WithData(map[string]string{"host": site.Spec.Host})
	return r.Apply(ctx, entry, client.FieldOwner("site-operator"), client.ForceOwnership)
}

func (r *SiteReconciler) unlist(ctx context.Context, site *webv1.Site) error {
	before := site.DeepCopy()
	if !controllerutil.RemoveFinalizer(site, finalizer) {
		return nil
	}
	if err := r.Delete(ctx, r.entry(site)); client.IgnoreNotFound(err) != nil {
		return err
	}
	ctrl.LoggerFrom(ctx).Info("Removed the site from the directory")
	return r.Patch(ctx, site, client.MergeFrom(before))
}
