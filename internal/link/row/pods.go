package row

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/pods"
	"github.com/crdlink/crdlink/internal/link/readiness"
)

// selectorHint remembers where else the selectors matched. It is looked up once each time that only the selectors are awaited.
type selectorHint struct {
	looked     bool
	namespaces []string
}

func (r *Row) linkPods(ctx context.Context, state *State) {
	scope, wanted := r.podScope()
	objectsReady := state.Verdict() == readiness.Ready
	linked, err := r.linker.Link(scope)
	if state.Pods = linked; err != nil {
		state.Items = append(state.Items, Item{Subject: "pods"}.unreadable(err))
		return
	}
	for _, pod := range linked {
		// One of the row's own objects has its item already.
		if pod.Active() && !scope.Roots.Has(pod.UID) {
			state.Items = append(state.Items, Item{
				Subject: pod.Ref().String(), Verdict: pod.Verdict, Message: pod.Message,
				Ref: pod.Ref(), APIVersion: "v1", UID: pod.UID, linked: true,
			})
		}
	}
	matched := slices.ContainsFunc(linked, func(pod pods.Pod) bool {
		return pod.Selected && !pod.Terminating && pod.Phase != corev1.PodFailed
	})
	if len(r.spec.Selectors) == 0 || matched || wanted == none {
		r.hint = selectorHint{}
		return
	}
	if objectsReady && !r.hint.looked {
		r.hint = selectorHint{true, r.linker.Elsewhere(ctx)}
	}
	state.Items = append(state.Items, Item{Subject: "pods"}.with(readiness.Waiting, r.searched(scope)))
}

func (r *Row) podScope() (pods.Scope, demand) {
	scope := pods.Scope{Roots: sets.New[types.UID](), Namespaces: sets.New(r.spec.PodNamespaces...)}
	if len(r.spec.Selectors) > 0 && (r.spec.Namespace != "" || len(r.objects) == 0 && len(scope.Namespaces) == 0) {
		scope.Namespaces.Insert(r.namespace)
	}
	wanted := unstated
	for _, o := range r.objects {
		if last := o.history.last; last.uid != "" {
			scope.Roots.Insert(last.uid)
			wanted = max(wanted, last.replicas)
		}
		switch {
		case o.ref.Namespace != "" && o.kind.Namespaced:
			scope.Namespaces.Insert(o.ref.Namespace)
		case o.ref.Namespace == "" && !manifest.BuiltIn(o.ref.Group):
			scope.Everywhere = true
		}
	}
	if len(scope.Namespaces) == 0 && (len(r.spec.Selectors) > 0 || scope.Everywhere) {
		scope.Namespaces.Insert(r.namespace)
	}
	return scope, wanted
}

func (r *Row) searched(scope pods.Scope) string {
	selectors := make([]string, len(r.spec.Selectors))
	for i, selector := range r.spec.Selectors {
		selectors[i] = selector.String()
	}
	message := fmt.Sprintf("none matches %s in namespace %s", strings.Join(selectors, " or "), strings.Join(sets.List(scope.Namespaces), ", "))
	if len(r.hint.namespaces) > 0 {
		return message + fmt.Sprintf("; some do in %s: add that to pod_namespaces", strings.Join(r.hint.namespaces, ", "))
	}
	if r.hint.looked {
		return message + "; check extra_pod_selectors and pod_namespaces"
	}
	return message
}
