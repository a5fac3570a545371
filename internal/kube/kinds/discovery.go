package kinds

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/manifest"
)

// recheckAfter is the pace at which discovery is asked about a missing kind. Discovery cannot be
// watched, so this is the only way for aggregated APIs, and for users who may not watch CRDs.
const recheckAfter = time.Second

// discovery asks about one group at a time, so that a failing aggregated API harms only its own kinds.
type discovery struct {
	*registry
	changed func()
	answers map[Name]answer
}

type answer struct {
	kind Kind
	err  error
	// expires is zero for an answer that holds until it is forgotten.
	expires time.Time
}

func newDiscovery(shared *registry, changed func()) discovery {
	return discovery{shared, changed, map[Name]answer{}}
}

func (d *discovery) resolve(ctx context.Context, name Name) (Kind, error) {
	return d.remember(name, manifest.BuiltIn(name.Group), func() (Kind, error) { return d.ask(ctx, name) })
}

// search looks through the built-in groups, or through the others, in the server's order of preference.
func (d *discovery) search(ctx context.Context, name Name, builtIn bool) (Kind, error) {
	key := name
	key.Group = fmt.Sprint("built in: ", builtIn)
	return d.remember(key, builtIn, func() (Kind, error) {
		var all metav1.APIGroupList
		if err := d.client.GetPath(ctx, "/apis", &all); err != nil {
			return Kind{}, err
		}
		for _, group := range append([]metav1.APIGroup{{}}, all.Groups...) {
			if manifest.BuiltIn(group.Name) != builtIn {
				continue
			}
			kind, err := d.ask(ctx, Name{Group: group.Name, Kind: name.Kind})
			if err == nil || builtIn && !Absent(err) {
				return kind, err
			}
		}
		return Kind{}, errNoCRD
	})
}

func (d *discovery) remember(name Name, builtIn bool, ask func() (Kind, error)) (Kind, error) {
	known, found := d.answers[name]
	if found && (known.expires.IsZero() || time.Now().Before(known.expires)) {
		return known.kind, known.err
	}
	kind, err := ask()
	// Callers compare kinds with ==, and would take a new pointer to the same schema for a change.
	unchanged := found && known.err == nil && reflect.DeepEqual(kind, known.kind)
	if unchanged {
		kind = known.kind
	}
	known = answer{kind: kind, err: err}
	if err != nil && (!builtIn || !Absent(err)) {
		known.expires = d.recheckLater()
	}
	// A new CRD's schema is published a moment after its discovery, so a first answer without one is checked again.
	if err == nil && !builtIn && kind.Status == nil && !unchanged {
		known.expires = d.recheckLater()
	}
	d.answers[name] = known
	return kind, err
}

func (d *discovery) expire(group string) {
	for name, known := range d.answers {
		if known.err == nil && known.kind.Group == group {
			known.expires = time.Now()
			d.answers[name] = known
		}
	}
}

func (d *discovery) recheckLater() time.Time {
	expires := time.Now().Add(recheckAfter)
	time.AfterFunc(recheckAfter, d.changed)
	return expires
}

func (d *discovery) ask(ctx context.Context, name Name) (Kind, error) {
	if name.Version != "" {
		if kind, found, err := d.find(ctx, name, name.Version); found || err != nil {
			return kind, err
		}
	}
	versions, err := d.versions(ctx, name.Group)
	if err != nil {
		return Kind{}, err
	}
	var served []string
	for _, version := range versions {
		kind, found, err := d.find(ctx, name, version)
		if err != nil || found && (name.Version == "" || name.Version == version) {
			return kind, err
		}
		if found {
			served = append(served, version)
		}
	}
	if len(served) == 0 && !manifest.BuiltIn(name.Group) {
		return Kind{}, errNoCRD
	}
	return Kind{}, &UnservedError{Name: name, Served: served}
}

// versions lists a group's versions, the preferred one first.
func (d *discovery) versions(ctx context.Context, name string) ([]string, error) {
	if name == "" {
		return []string{"v1"}, nil
	}
	var group metav1.APIGroup
	if err := d.client.GetPath(ctx, cluster.APIPath(name, ""), &group); err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	var versions []string
	for _, version := range group.Versions {
		versions = append(versions, version.Version)
	}
	return versions, nil
}

func (d *discovery) find(ctx context.Context, name Name, version string) (Kind, bool, error) {
	ask := d.resources
	if manifest.BuiltIn(name.Group) {
		ask = d.builtInResources
	}
	list, err := ask(ctx, cluster.APIPath(name.Group, version))
	if err != nil {
		return Kind{}, false, err
	}
	for _, resource := range list.APIResources {
		aliases := append([]string{resource.Name, resource.SingularName}, resource.ShortNames...)
		if strings.Contains(resource.Name, "/") || !name.matches(resource.Kind, aliases...) {
			continue
		}
		gvk := schema.GroupVersionKind{Group: name.Group, Version: version, Kind: resource.Kind}
		kind := Kind{Resource: cluster.Resource{GroupVersionKind: gvk, Plural: resource.Name, Namespaced: resource.Namespaced}}
		if !manifest.BuiltIn(name.Group) {
			hasStatus := slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == resource.Name+"/status" })
			var err error
			if kind.Status, err = d.statusSchema(ctx, gvk, hasStatus); err != nil {
				return Kind{}, false, err
			}
		}
		return kind, true, nil
	}
	return Kind{}, false, nil
}

// statusSchema rebuilds what a CRD would say about status from the OpenAPI schema, which every user may read.
// It is nil where no schema is published.
func (d *discovery) statusSchema(ctx context.Context, gvk schema.GroupVersionKind, hasStatus bool) (*StatusSchema, error) {
	var document struct {
		Components struct{ Schemas map[string]json.RawMessage }
	}
	err := d.client.GetPath(ctx, "/openapi/v3"+cluster.APIPath(gvk.Group, gvk.Version), &document)
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		return nil, err
	}
	version := map[string]any{}
	if hasStatus {
		version["subresources"] = map[string]any{"status": struct{}{}}
	}
	for _, raw := range document.Components.Schemas {
		var marked struct {
			Kinds []metav1.GroupVersionKind `json:"x-kubernetes-group-version-kind"`
		}
		if json.Unmarshal(raw, &marked) == nil && slices.Contains(marked.Kinds, metav1.GroupVersionKind(gvk)) {
			version["schema"] = map[string]any{"openAPIV3Schema": raw}
		}
	}
	if version["schema"] == nil {
		return nil, nil
	}
	raw, err := json.Marshal(version)
	if err != nil {
		return nil, err
	}
	return ParseStatusSchema(raw)
}
