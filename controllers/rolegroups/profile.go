package rolegroups

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	rbg "github.com/crdlink/crdlink/apis/workloads/v1alpha2"
	"github.com/crdlink/crdlink/controllers/rolegroups/internal/desired"
)

// +kubebuilder:rbac:groups=workloads.x-k8s.io,resources=clusterengineruntimeprofiles,verbs=get;list;watch
// +kubebuilder:rbac:groups=workloads.x-k8s.io,resources=clusterengineruntimeprofiles/status,verbs=update

type profiles = map[string]*rbg.ClusterEngineRuntimeProfile

// followedProfiles holds, for each group, the profiles that its status accounts for.
type followedProfiles struct {
	sync.Map
	// queue is the profile controller's. Before that starts, no profile is waiting.
	queue atomic.Pointer[workqueue.TypedRateLimitingInterface[reconcile.Request]]
}

// Start implements source.Source.
func (f *followedProfiles) Start(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	f.queue.Store(&queue)
	return nil
}

func (f *followedProfiles) includes(group client.ObjectKey, profile *rbg.ClusterEngineRuntimeProfile) bool {
	stored, _ := f.Load(group)
	byName, _ := stored.(profiles)
	followed := byName[profile.Name]
	return followed != nil && followed.UID == profile.UID && followed.Generation >= profile.Generation
}

// markFollowed wakes each profile that may have been waiting for the group.
func (r *reconciler) markFollowed(group client.ObjectKey, followed profiles) {
	var waiting []string
	for name, profile := range followed {
		if !r.followed.includes(group, profile) {
			waiting = append(waiting, name)
		}
	}
	r.followed.Store(group, followed)
	if queue := r.followed.queue.Load(); queue != nil {
		for _, request := range r.profileRequests(waiting) {
			(*queue).Add(request)
		}
	}
}

// profilesOf wakes the profiles of a group that is deleted, or drops them, before it has followed them.
func (r *reconciler) profilesOf(_ context.Context, group client.Object) []reconcile.Request {
	return r.profileRequests(profileNames(group.(*rbg.RoleBasedGroup)))
}

// profileRequests has none until profiles can be read, when each gets a pass anyway.
func (r *reconciler) profileRequests(names []string) (requests []reconcile.Request) {
	if !r.profiles.IsOpen() {
		return nil
	}
	for _, name := range names {
		requests = append(requests, requestFor("", name))
	}
	return requests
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
		return reconcile.Result{}, nil
	}
	return reconcile.Result{}, r.reportReady(ctx, profile, &profile.Status, true, rbg.ReasonValid, "roles can use it")
}
