package rolegroups

import (
	"context"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/controllers/rolegroups/internal/desired"
)

// +kubebuilder:rbac:groups=workloads.x-k8s.io,resources=clusterengineruntimeprofiles,verbs=get;list;watch
// +kubebuilder:rbac:groups=workloads.x-k8s.io,resources=clusterengineruntimeprofiles/status,verbs=update

// followRetry is how soon a profile looks again whether its groups have followed it. That costs no request.
const followRetry = 100 * time.Millisecond

type profiles = map[string]*rbg.ClusterEngineRuntimeProfile

// followedProfiles holds, for each group, the profiles that its status accounts for.
type followedProfiles struct{ sync.Map }

func (f *followedProfiles) includes(group client.ObjectKey, profile *rbg.ClusterEngineRuntimeProfile) bool {
	stored, _ := f.Load(group)
	byName, _ := stored.(profiles)
	followed := byName[profile.Name]
	return followed != nil && followed.UID == profile.UID && followed.Generation >= profile.Generation
}

func profileNames(group *rbg.RoleBasedGroup) (names []string) {
	for _, role := range group.Spec.Roles {
		for _, entry := range role.EngineRuntimes {
			names = append(names, entry.ProfileName)
		}
	}
	return names
}

func (r *reconciler) usingProfile(ctx context.Context, profile client.Object) []reconcile.Request {
	return r.groupsWhere(ctx, metav1.NamespaceAll, func(group *rbg.RoleBasedGroup) bool {
		return group.DeletionTimestamp == nil && slices.Contains(profileNames(group), profile.GetName())
	})
}

func (p *pass) readSurroundings(ctx context.Context) error {
	p.surroundings = desired.Surroundings{Scheduler: p.scheduler, NoPorts: p.ports.count == 0, Profiles: profiles{}}
	for _, name := range profileNames(p.group) {
		if len(validation.IsDNS1123Subdomain(name)) > 0 {
			continue
		}
		profile := &rbg.ClusterEngineRuntimeProfile{}
		exists, err := p.getOptional(ctx, p.profiles, client.ObjectKey{Name: name}, profile)
		if err != nil {
			return err
		}
		if exists {
			p.surroundings.Profiles[name] = profile
		}
	}
	return nil
}

// profileReconciler writes a profile's status once its groups have written theirs. An edit to a profile changes no
// group's generation, so until then only the profile shows that something is under way.
type profileReconciler struct{ *reconciler }

func (r profileReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	profile := &rbg.ClusterEngineRuntimeProfile{}
	if err := r.client.Get(ctx, request.NamespacedName, profile); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if invalid := desired.CheckProfile(profile); invalid != nil {
		return reconcile.Result{}, r.reportReady(ctx, profile, &profile.Status, false, rbg.ReasonInvalidSpec, invalid.Error())
	}
	if slices.ContainsFunc(r.usingProfile(ctx, profile), func(group reconcile.Request) bool { return !r.followed.includes(group.NamespacedName, profile) }) {
		return reconcile.Result{RequeueAfter: followRetry}, nil
	}
	return reconcile.Result{}, r.reportReady(ctx, profile, &profile.Status, true, rbg.ReasonValid, "roles can use it")
}
