package cluster

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

// DryRun returns a client whose writes the server checks and answers, but does not store.
func (c *Client) DryRun() *Client {
	dry := *c
	dry.dryRun = true
	return &dry
}

// Apply applies body server-side, forcing conflicts.
func (c *Client) Apply(ctx context.Context, resource Resource, namespace, name string, body []byte, into any) error {
	request := address(c.rest.Patch(types.ApplyPatchType), resource, namespace).Name(name)
	return c.write(ctx, request.Param("force", "true"), body, into)
}

// Create creates an object.
func (c *Client) Create(ctx context.Context, resource Resource, namespace string, object any) error {
	return c.CreateInto(ctx, resource, namespace, object, nil)
}

// CreateInto is Create for a caller that wants the stored object.
func (c *Client) CreateInto(ctx context.Context, resource Resource, namespace string, object, into any) error {
	return c.writeJSON(ctx, address(c.rest.Post(), resource, namespace).SetHeader("Content-Type", runtime.ContentTypeJSON), object, into)
}

// CreateSubresource posts to a subresource of an object, such as a ServiceAccount's token.
func (c *Client) CreateSubresource(ctx context.Context, resource Resource, namespace, name, subresource string, object, into any) error {
	request := address(c.rest.Post(), resource, namespace).Name(name).SubResource(subresource)
	return c.writeJSON(ctx, request.SetHeader("Content-Type", runtime.ContentTypeJSON), object, into)
}

// PatchStatus sends a strategic merge patch to the status of a built-in object.
func (c *Client) PatchStatus(ctx context.Context, resource Resource, namespace, name string, patch any) error {
	request := address(c.rest.Patch(types.StrategicMergePatchType), resource, namespace).Name(name).SubResource("status")
	return c.writeJSON(ctx, request, patch, nil)
}

// Update replaces an object.
func (c *Client) Update(ctx context.Context, resource Resource, namespace, name string, object, into any) error {
	return c.writeJSON(ctx, address(c.rest.Put(), resource, namespace).Name(name).SetHeader("Content-Type", runtime.ContentTypeJSON), object, into)
}

// Merge sends a JSON merge patch.
func (c *Client) Merge(ctx context.Context, resource Resource, namespace, name string, patch any) error {
	return c.MergeInto(ctx, resource, namespace, name, patch, nil)
}

// MergeInto is Merge for a caller that wants the stored object.
func (c *Client) MergeInto(ctx context.Context, resource Resource, namespace, name string, patch, into any) error {
	return c.writeJSON(ctx, address(c.rest.Patch(types.MergePatchType), resource, namespace).Name(name), patch, into)
}

// Annotate sets annotations on the object with the given UID. A nil value removes one.
func (c *Client) Annotate(ctx context.Context, resource Resource, namespace, name string, uid types.UID, annotations map[string]*string) error {
	type metadata struct {
		UID         types.UID          `json:"uid"`
		Annotations map[string]*string `json:"annotations"`
	}
	return c.Merge(ctx, resource, namespace, name, map[string]metadata{"metadata": {uid, annotations}})
}

// Delete deletes an object if the preconditions hold. Its dependents follow in the background.
func (c *Client) Delete(ctx context.Context, resource Resource, namespace, name string, only *metav1.Preconditions) error {
	options := metav1.DeleteOptions{Preconditions: only, PropagationPolicy: new(metav1.DeletePropagationBackground)}
	if c.dryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	body, err := json.Marshal(options)
	if err != nil {
		return err
	}
	request := address(c.rest.Delete(), resource, namespace).Name(name)
	return send(ctx, request.SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body), nil)
}

func (c *Client) writeJSON(ctx context.Context, request *rest.Request, object, into any) error {
	body, err := json.Marshal(object)
	if err != nil {
		return err
	}
	return c.write(ctx, request, body, into)
}

func (c *Client) write(ctx context.Context, request *rest.Request, body []byte, into any) error {
	if c.dryRun {
		request.Param("dryRun", metav1.DryRunAll)
	}
	return send(ctx, request.Param("fieldManager", FieldManager).Body(body), into)
}
