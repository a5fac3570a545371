// Package certmanager is a stand-in for cert-manager. It does what webhooks need, and no more: it issues
// self-signed and CA certificates into Secrets, and injects their authorities.
package certmanager

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const fieldOwner = client.FieldOwner("cert-manager-stand-in")

// reconciler looks at everything in each pass. A development cluster has few certificates, and they depend on each other.
type reconciler struct {
	client client.Client
	// live reads from the API server, since the cache holds only metadata.
	live client.Reader
	log  logr.Logger
	// secrets holds those that the last pass has read.
	secrets atomic.Pointer[sets.Set[types.NamespacedName]]
}

// Setup adds the controller to a running manager. The CRDs must be established.
func Setup(ctx context.Context, mgr manager.Manager) error {
	r := &reconciler{client: client.WithFieldOwner(mgr.GetClient(), string(fieldOwner)), live: mgr.GetAPIReader(), log: logr.FromContextOrDiscard(ctx)}
	everything := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request { return []reconcile.Request{{}} })
	controller := builder.ControllerManagedBy(mgr).Named("cert-manager-stand-in")
	watch := func(kind schema.GroupVersionKind, matters func(client.Object) bool) error {
		object := &metav1.PartialObjectMetadata{}
		object.SetGroupVersionKind(kind)
		controller.WatchesMetadata(object, everything, builder.WithPredicates(predicate.NewPredicateFuncs(matters)))
		_, err := mgr.GetCache().GetInformer(ctx, object)
		return err
	}
	errs := []error{watch(corev1.SchemeGroupVersion.WithKind("Secret"), r.mayUse)}
	for _, kind := range kinds {
		errs = append(errs, watch(groupVersion.WithKind(kind), func(client.Object) bool { return true }))
	}
	for _, kind := range injectables {
		errs = append(errs, watch(kind, asksForAuthority))
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	return controller.Complete(r)
}

// mayUse holds for any Secret while a pass is under way.
func (r *reconciler) mayUse(secret client.Object) bool {
	used := r.secrets.Load()
	return used == nil || used.Has(client.ObjectKeyFromObject(secret))
}

// pass is one look at the cluster.
type pass struct {
	*reconciler
	now          time.Time
	issuers      []issuer
	certificates []certificate
	// secrets holds nil for one that does not exist.
	secrets map[types.NamespacedName]*corev1.Secret
}

func (r *reconciler) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	r.secrets.Store(nil)
	p := &pass{reconciler: r, now: time.Now(), secrets: map[types.NamespacedName]*corev1.Secret{}}
	next, err := p.run(ctx)
	r.secrets.Store(new(sets.KeySet(p.secrets)))
	if err != nil || next.IsZero() {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: max(time.Until(next), time.Second)}, nil
}

// run returns when the first certificate has to be renewed. One object's failure holds up no other.
func (p *pass) run(ctx context.Context) (next time.Time, _ error) {
	if err := p.list(ctx); err != nil {
		return next, err
	}
	var errs []error
	outcomes := make([]outcome, len(p.certificates))
	for i := range p.certificates {
		var err error
		outcomes[i], err = p.ensureSecret(ctx, &p.certificates[i])
		errs = append(errs, err)
		if renewAt := outcomes[i].renewAt; !renewAt.IsZero() && (next.IsZero() || renewAt.Before(next)) {
			next = renewAt
		}
	}
	// Before the statuses, so that the webhook of a Certificate that is Ready is trusted.
	errs = append(errs, p.injectAll(ctx))
	for i := range p.issuers {
		_, verdict, err := p.authorityOf(ctx, &p.issuers[i])
		errs = append(errs, err, p.writeStatus(ctx, &p.issuers[i].object, verdict))
	}
	for i := range p.certificates {
		errs = append(errs, p.writeStatus(ctx, &p.certificates[i].object, outcomes[i]))
	}
	return next, errors.Join(errs...)
}

// secret returns nil for one that does not exist.
func (p *pass) secret(ctx context.Context, name types.NamespacedName) (*corev1.Secret, error) {
	if known, read := p.secrets[name]; read || name.Name == "" {
		return known, nil
	}
	secret := &corev1.Secret{}
	err := p.live.Get(ctx, name, secret)
	if apierrors.IsNotFound(err) {
		secret = nil
	} else if err != nil {
		return nil, err
	}
	p.secrets[name] = secret
	return secret, nil
}
