package hooks

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/link/apply"
	"github.com/crdlink/crdlink/internal/link/keep"
)

// Chart is a row's YAML, divided into its hooks and the rest.
type Chart struct {
	Plain []manifest.Object
	Hooks []Hook
	// Unused holds the hooks that never run.
	Unused []manifest.Object
}

// IsHook reports whether an object is one. Helm 2's crd-install asked only that a CRD come first, as it does in any row.
func IsHook(obj *unstructured.Unstructured) bool {
	events, annotated := obj.GetAnnotations()[keep.HookAnnotation]
	return annotated && strings.TrimSpace(events) != "crd-install"
}

// Split divides objects, and keeps their order.
func Split(objects []manifest.Object) Chart {
	var c Chart
	for _, obj := range objects {
		switch hook := (Hook{Object: obj.Unstructured, Origin: obj.Origin}); {
		case !IsHook(obj.Unstructured), hook.isEarlyNamespace(objects):
			c.Plain = append(c.Plain, obj)
		case hook.everRuns():
			c.Hooks = append(c.Hooks, hook)
		default:
			c.Unused = append(c.Unused, obj)
		}
	}
	return c
}

// isEarlyNamespace holds for a namespace that nothing else declares. It goes with the plain ones, since the row's records may belong in it.
func (h Hook) isEarlyNamespace(all []manifest.Object) bool {
	return h.Ref().GroupKind() == manifest.NamespaceKind && h.event(preEvents) != "" && !slices.ContainsFunc(all, func(obj manifest.Object) bool {
		return manifest.RefOf(obj.Unstructured) == h.Ref() && !IsHook(obj.Unstructured)
	})
}

// Refs names all that may be created for the chart: its objects, its hooks, and the record of those.
func (c Chart) Refs() []manifest.Ref {
	refs := manifest.Refs(c.Plain)
	for _, hook := range c.Hooks {
		refs = append(refs, hook.Ref())
	}
	if len(c.Hooks) > 0 {
		refs = append(refs, c.recordRef())
	}
	return refs
}

// HasPreHooks reports whether any hook may run before the plain objects are applied.
func (c Chart) HasPreHooks() bool { return len(at(c.Hooks, preEvents)) > 0 }

// workloads returns the objects whose existence means that the chart is installed. For a chart that has
// no workload, its other objects stand in. A Job never counts, since it may delete itself, nor does a webhook, which comes early.
func (c Chart) workloads() []manifest.Ref {
	var workloads, others []manifest.Ref
	for _, obj := range c.Plain {
		ref := manifest.RefOf(obj.Unstructured)
		switch kind := ref.GroupKind(); {
		case kind == manifest.JobKind, apply.IsInterceptor(kind):
		case manifest.IsWorkload(kind):
			workloads = append(workloads, ref)
		case kind != manifest.CRDKind && kind != manifest.NamespaceKind && keep.Policy(kind, obj.GetAnnotations()) == "":
			others = append(others, ref)
		}
	}
	if len(workloads) == 0 {
		return others
	}
	return workloads
}

// resources returns the custom resources, kept ones too, of a chart whose pods only those can make.
func (c Chart) resources() []manifest.Ref {
	if slices.ContainsFunc(c.workloads(), func(ref manifest.Ref) bool { return manifest.IsWorkload(ref.GroupKind()) }) {
		return nil
	}
	return manifest.Custom(manifest.Refs(c.Plain))
}

// recordRef is named after a workload and not after the row, so that all who apply the chart find the same record. It is stored in clusters, so it must never change.
func (c Chart) recordRef() manifest.Ref {
	candidates := c.workloads()
	if len(candidates) == 0 {
		for _, hook := range c.Hooks {
			candidates = append(candidates, hook.Ref())
		}
	}
	first := slices.MinFunc(candidates, manifest.Ref.Compare)
	sum := sha256.Sum256([]byte(first.Group + "/" + first.Kind + "/" + first.Name))
	return manifest.Ref{Kind: manifest.SecretKind.Kind, Namespace: first.Namespace, Name: recordPrefix + hex.EncodeToString(sum[:8])}
}

// digest changes with the content of any object, and not with their order.
func (c Chart) digest() string {
	var sums []string
	add := func(obj *unstructured.Unstructured) {
		body, _ := json.Marshal(obj.Object) // it was decoded from YAML or JSON
		sums = append(sums, fmt.Sprintf("%x", sha256.Sum256(body)))
	}
	for _, obj := range c.Plain {
		add(obj.Unstructured)
	}
	for _, hook := range c.Hooks {
		add(hook.Object)
	}
	slices.Sort(sums)
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(sums, ""))))
}
