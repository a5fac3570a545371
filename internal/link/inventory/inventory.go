// Package inventory records in the cluster which objects each row has applied.
package inventory

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/manifest"
)

const (
	// OwnerAnnotation holds, on each applied object, the ID of the row that applied it last.
	OwnerAnnotation = "crdlink.dev/owner"

	label  = "crdlink.dev/inventory"
	format = "1"
)

// Owner is a row of a project, run against one namespace.
type Owner struct {
	Project string
	Row     string
	// Namespace is the one for the row's objects that name none.
	Namespace string
}

// ID is short enough for a name or a label. It is stored in clusters, so it must never change.
func (o Owner) ID() string {
	sum := sha256.Sum256([]byte(o.Project + "\x00" + o.Row + "\x00" + o.Namespace))
	return hex.EncodeToString(sum[:8])
}

func (o Owner) String() string {
	return fmt.Sprintf("row %q of %s in namespace %s", o.Row, o.Project, o.Namespace)
}

// Inventory lists what a row may have applied. An object that could be pruned is entered
// before it is applied, so that a kill between the two loses nothing.
type Inventory struct {
	Owner Owner
	// Home is the namespace in which the inventory is stored.
	Home    string
	Objects []manifest.Ref
	// NamespaceGiven is set if the row was told its namespace, and did not just take the context's default.
	NamespaceGiven bool
	// format is that of a stored inventory. Every format keeps the keys of the first, so any can be read as a claim.
	format string
}

// Name is that of the ConfigMap that stores the inventory.
func (i Inventory) Name() string { return "crdlink-" + i.Owner.ID() }

// FormatError says that an inventory cannot be read. Going on without it could delete another row's objects.
type FormatError struct{ message string }

func (e *FormatError) Error() string { return e.message }

// List returns the inventories of the whole cluster or, for a user who may not list so widely, those of namespaces.
// With only set, it returns just those of that owner.
func List(ctx context.Context, client *cluster.Client, namespaces []string, only *Owner) ([]Inventory, error) {
	query := cluster.Query{Resource: cluster.ConfigMaps, Labels: label}
	if only != nil {
		query.Labels += "=" + only.ID()
	}
	all, err := list(ctx, client, query)
	if !apierrors.IsForbidden(err) {
		return all, err
	}
	for _, query.Namespace = range namespaces {
		some, err := list(ctx, client, query)
		if err != nil && !apierrors.IsForbidden(err) {
			return nil, err
		}
		all = append(all, some...)
	}
	return all, nil
}

func list(ctx context.Context, client *cluster.Client, query cluster.Query) ([]Inventory, error) {
	var found []Inventory
	var unreadable error
	_, err := client.List(ctx, query, func(item cluster.Item) {
		inventory, err := decode(item)
		found = append(found, inventory)
		unreadable = cmp.Or(unreadable, err)
	})
	if err != nil {
		return nil, fmt.Errorf("reading inventories: %w", err)
	}
	return found, unreadable
}

func decode(item cluster.Item) (Inventory, error) {
	var stored corev1.ConfigMap
	err := item.Into(&stored)
	inventory := Inventory{Owner: Owner{stored.Data["project"], stored.Data["row"], stored.Data["namespace"]}, Home: item.Namespace, format: stored.Data["format"]}
	inventory.NamespaceGiven = stored.Data["namespaceGiven"] == "true"
	err = cmp.Or(err, json.Unmarshal([]byte(stored.Data["objects"]), &inventory.Objects))
	if err != nil {
		return inventory, &FormatError{fmt.Sprintf("the inventory in ConfigMap %s/%s is damaged (%v); delete it, and the row will write a new one",
			item.Namespace, item.Name, err)}
	}
	return inventory, nil
}

// Save writes the inventory.
func (i Inventory) Save(ctx context.Context, client *cluster.Client) error {
	objects, err := json.Marshal(sorted(i.Objects))
	if err != nil {
		return err
	}
	data := map[string]string{"format": format, "project": i.Owner.Project, "row": i.Owner.Row, "namespace": i.Owner.Namespace, "objects": string(objects)}
	if i.NamespaceGiven {
		data["namespaceGiven"] = "true"
	}
	body, err := json.Marshal(corev1.ConfigMap{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: metav1.ObjectMeta{Name: i.Name(), Labels: map[string]string{label: i.Owner.ID()}},
		Data:       data,
	})
	if err == nil {
		err = client.Apply(ctx, cluster.ConfigMaps, i.Home, i.Name(), body, nil)
	}
	if err != nil {
		return fmt.Errorf("writing the inventory to namespace %s: %w", i.Home, err)
	}
	return nil
}

// Shrink leaves only some of a stored inventory's objects on record, and deletes it if those are none.
func (i Inventory) Shrink(ctx context.Context, client *cluster.Client, objects []manifest.Ref) error {
	switch {
	case i.format != format:
		return nil // only the release that wrote it can
	case len(objects) == 0:
		return i.Delete(ctx, client)
	case len(objects) == len(i.Objects):
		return nil
	}
	i.Objects = objects
	return i.Save(ctx, client)
}

// Delete removes the inventory, and none of its objects.
func (i Inventory) Delete(ctx context.Context, client *cluster.Client) error {
	if err := client.Delete(ctx, cluster.ConfigMaps, i.Home, i.Name(), nil); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("deleting the inventory in namespace %s: %w", i.Home, err)
	}
	return nil
}

func sorted(refs []manifest.Ref) []manifest.Ref {
	refs = append([]manifest.Ref{}, refs...)
	slices.SortFunc(refs, manifest.Ref.Compare)
	return slices.Compact(refs)
}
