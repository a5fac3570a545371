package runners

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/crdlink/crdlink/apis/actions/v1alpha1"
	"github.com/crdlink/crdlink/controllers/internal/reconciling"
	"github.com/crdlink/crdlink/controllers/runners/internal/plan"
	"github.com/crdlink/crdlink/controllers/runners/internal/runnerpod"
	"github.com/crdlink/crdlink/internal/runners/github"
)

// coOwnerName is the ConfigMap that Kubernetes keeps in every namespace. It is each pod's second owner, because the
// garbage collector, in a foreground deletion, takes a pod that has no other owner in spite of the Runner's finalizer.
const coOwnerName = "kube-root-ca.crt"

// +kubebuilder:rbac:groups="",resources=configmaps,resourceNames=kube-root-ca.crt,verbs=get

// findPod looks for the runner's pod, and brings the status into line with it.
func (p *pass) findPod(ctx context.Context) error {
	pod := &corev1.Pod{}
	err := p.client.Get(ctx, p.key(), pod)
	// The cache lacks a pod that has lost its label, or that an older installation made without one.
	if apierrors.IsNotFound(err) && p.registration.Scope != (v1alpha1.Scope{}) {
		err = p.live.Get(ctx, p.key(), pod)
	}
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("reading the pod: %w", err)
	}
	if apierrors.IsNotFound(err) || !madeForRunner(pod) || p.abandoned(pod) {
		p.setPod(nil)
		return nil
	}
	p.setPod(pod)
	if p.registration.Generation == 0 {
		p.adopt()
		if p.registration.OwnAccount {
			if err := p.adoptAccount(ctx); err != nil {
				return err
			}
		}
	}
	p.registration.PodCreated = true
	if _, cached := pod.Labels[runnerpod.Label]; cached {
		return nil
	}
	return p.markPod(ctx)
}

// madeForRunner keeps us off an object that merely has a Runner's name.
func madeForRunner(object client.Object) bool {
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
		return controlledBy(object, "Runner") && owner.Name == object.GetName()
	}
	return hasCoOwner(object)
}

func hasCoOwner(object client.Object) bool {
	return slices.ContainsFunc(object.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return owner.Kind == "ConfigMap" && owner.Name == coOwnerName })
}

// untilOverdue is the time that a node has left to confirm the deletion of a pod.
func (e env) untilOverdue(pod *corev1.Pod) time.Duration {
	return nodeTimeout - e.clock.Since(pod.DeletionTimestamp.Time)
}

// abandoned reports whether only others' finalizers have been keeping a pod, which then counts as gone.
func (e env) abandoned(pod *corev1.Pod) bool {
	ours := func(finalizer string) bool {
		return finalizer == podFinalizer || finalizer == runnerpod.LinkedFinalizer
	}
	return runnerpod.GraceEnded(pod) && e.untilOverdue(pod) <= 0 && !slices.ContainsFunc(pod.Finalizers, ours)
}

func (p *pass) setPod(pod *corev1.Pod) {
	p.pod = pod
	p.progress = runnerpod.Inspect(pod)
	status := &p.runner.Status
	status.Phase = ""
	status.Reason = ""
	status.Message = ""
	status.Ready = p.progress.Ready
	if pod != nil {
		status.Phase = string(cmp.Or(pod.Status.Phase, corev1.PodPending))
		status.Reason = pod.Status.Reason
		status.Message = pod.Status.Message
	}
}

// adopt takes over a pod that is not on record: one from an older installation, or from an earlier Runner of this name.
func (p *pass) adopt() {
	*p.registration = runnerpod.Registration(p.pod)
	p.registration.Generation = p.runner.Generation
	p.registration.Draining = !metav1.IsControlledBy(p.pod, p.runner)
}

// markPod gives the pod its label, its ID and its second owner, where it lacks them.
func (p *pass) markPod(ctx context.Context) error {
	pod := p.pod.DeepCopy()
	metav1.SetMetaDataLabel(&pod.ObjectMeta, runnerpod.Label, "")
	if id := p.registration.ID; id != 0 {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, runnerpod.IDAnnotation, strconv.FormatInt(id, 10))
	}
	if err := p.addCoOwner(ctx, pod); err != nil || equality.Semantic.DeepEqual(pod.ObjectMeta, p.pod.ObjectMeta) {
		return err
	}
	if err := p.client.Patch(ctx, pod, reconciling.PatchFrom(p.pod)); err != nil {
		return client.IgnoreNotFound(fmt.Errorf("marking the pod: %w", err))
	}
	p.setPod(pod)
	return nil
}

// addCoOwner does nothing in a namespace that lacks the ConfigMap as yet.
func (p *pass) addCoOwner(ctx context.Context, object client.Object) error {
	if hasCoOwner(object) {
		return nil
	}
	var coOwner corev1.ConfigMap
	if err := p.live.Get(ctx, client.ObjectKey{Namespace: object.GetNamespace(), Name: coOwnerName}, &coOwner); err != nil {
		return client.IgnoreNotFound(fmt.Errorf("reading the pod's second owner: %w", err))
	}
	object.SetOwnerReferences(append(object.GetOwnerReferences(), metav1.OwnerReference{APIVersion: "v1", Kind: "ConfigMap", Name: coOwnerName, UID: coOwner.UID}))
	return nil
}

func (p *pass) setOwners(ctx context.Context, object client.Object) error {
	object.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(p.runner, v1alpha1.GroupVersion.WithKind("Runner"))})
	return p.addCoOwner(ctx, object)
}

// createPod creates what the pod refers to first.
func (p *pass) createPod(ctx context.Context, pod *corev1.Pod) error {
	if runnerpod.NeedsAccount(&p.runner.Spec) {
		if err := p.createAccount(ctx); err != nil {
			return err
		}
	}
	if err := errors.Join(p.createClaims(ctx), p.setOwners(ctx, pod)); err != nil {
		return err
	}
	return p.createFor(ctx, p.runner, pod, "pod")
}

// start creates the pod. The registration is recorded first, so that whatever the pod does can be undone.
func (p *pass) start(ctx context.Context) error {
	spec := &p.runner.Spec
	if recorded := p.registration.Scope; recorded != (v1alpha1.Scope{}) && recorded != spec.Scope {
		return p.renew(ctx)
	}
	token, err := p.prepareRegistration(ctx)
	if err != nil {
		p.reportGitHub(v1alpha1.RunnerPending, err)
		return nil
	}
	// The refusal of an earlier attempt stands until one succeeds.
	if p.registration.Generation != p.saved.Registration.Generation {
		p.report(v1alpha1.RunnerPending, plan.Verdict{Reason: plan.ReasonStarting, Message: "creating the pod"})
	}
	if err := p.save(ctx); err != nil {
		return err
	}
	pod := runnerpod.Build(p.runner, token.Value, p.defaults)
	if err := p.createPod(ctx, pod); err != nil {
		verdict := refusal(err)
		// An admission webhook may quote the pod.
		verdict.Message = strings.ReplaceAll(verdict.Message, token.Value, "[redacted]")
		p.report(v1alpha1.RunnerPending, verdict)
		if verdict.Reason != plan.ReasonInvalidSpec {
			p.wait = min(retryRefused, p.syncPeriod)
		}
		return nil
	}
	if len(spec.EphemeralContainers) > 0 {
		reconciling.Warn(ctx, p.events, p.runner, "EphemeralContainersOmitted", "ephemeralContainers are left out, as no pod can be created with them; use kubectl debug")
	}
	p.registration.PodCreated = true
	p.setPod(pod)
	p.observe(ctx)
	return nil
}

func (p *pass) prepareRegistration(ctx context.Context) (github.Token, error) {
	spec := p.runner.Spec.DeepCopy()
	gitHub, err := p.access.Client(ctx, p.runner.Namespace, spec.GitHubAPICredentialsFrom)
	if err != nil {
		return github.Token{}, err
	}
	token, err := gitHub.RegistrationToken(ctx, github.Scope(spec.Scope))
	if err != nil {
		return github.Token{}, err
	}
	previous := p.registration.PreviousID
	// Only a name that a person chose can have been used before. Mistaking that registration for the new pod's would
	// let its removal vouch for a pod that is still registering.
	if !p.pooled() && previous == 0 && p.registration.Generation == 0 {
		namesake, _, err := gitHub.FindRunner(ctx, github.Scope(spec.Scope), p.runner.Name)
		if err != nil {
			return github.Token{}, err
		}
		previous = namesake.ID
	}
	*p.registration = v1alpha1.Registration{
		Scope: spec.Scope, Labels: spec.Labels, CredentialsFrom: spec.GitHubAPICredentialsFrom, Generation: p.runner.Generation, PreviousID: previous,
		OwnAccount: p.registration.OwnAccount || runnerpod.NeedsAccount(spec),
	}
	return token, nil
}
