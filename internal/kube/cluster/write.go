package cluster

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

// DryRunUpdate asks what would be stored if object replaced the one of that name.
func (c *Client) DryRunUpdate(ctx context.Context, resource Resource, namespace, name string, object, into any) error {
	request := address(c.rest.Put(), resource, namespace).Name(name).SetHeader("Content-Type", runtime.ContentTypeJSON)
	return dryRun(ctx, request, object, into)
}

// DryRunMerge asks whether a JSON merge patch would be accepted.
func (c *Client) DryRunMerge(ctx context.Context, resource Resource, namespace, name string, patch any) error {
	return dryRun(ctx, address(c.rest.Patch(types.MergePatchType), resource, namespace).Name(name), patch, nil)
}

func dryRun(ctx context.Context, request *rest.Request, object, into any) error {
	body, err := json.Marshal(object)
	if err != nil {
		return err
	}
	return send(ctx, request.Param("dryRun", metav1.DryRunAll).Body(body), into)
}

// Annotate sets annotations on the object with the given UID. A nil value removes one.
func (c *Client) Annotate(ctx context.Context, resource Resource, namespace, name string, uid types.UID, annotations map[string]*string) error {
	type metadata struct {
		UID         types.UID          `json:"uid"`
		Annotations map[string]*string `json:"annotations"`
	}
	return c.Merge(ctx, resource, namespace, name, map[string]metadata{"metadata": {uid, annotations}})
}
