package sandbox

import (
	"context"
	_ "embed"
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/kube/manifest"
	"github.com/crdlink/crdlink/internal/sandbox/node/layout"
)

//go:embed addons.yaml
var addOns string

// applyAddOns writes the objects that an installer gives a real cluster.
func (c *Cluster) applyAddOns(ctx context.Context) error {
	text := strings.NewReplacer(
		"NODE_IP", layout.NodeIP.String(), "DNS_IP", layout.DNSServiceIP.String(), "API_PORT", strconv.Itoa(layout.APIPort), "REGISTRY", c.registry,
		"API_SERVER_USER", apiServer, "ADD_ONS_USER", addOnsUser, "STORAGE_CLASS", layout.StorageClass, "PROVISIONER", layout.Provisioner,
	).Replace(addOns)
	client, err := cluster.New(c.internalConfig(), "")
	if err != nil {
		return err
	}
	return createMissing(ctx, client, text)
}

// createMissing takes YAML of our own, and leaves the objects that exist as they are.
func createMissing(ctx context.Context, client *cluster.Client, text string) error {
	objects, err := manifest.Read("the sandbox's objects", []byte(text))
	if err != nil {
		return err
	}
	for _, obj := range objects {
		plural, _ := meta.UnsafeGuessKindToResource(obj.GroupVersionKind())
		resource := cluster.NewResource(obj.GetAPIVersion(), obj.GetKind(), plural.Resource, obj.GetNamespace() != "")
		// A Service that exists is refused for its address, which is taken, and not for its name.
		if err := client.Create(ctx, resource, obj.GetNamespace(), obj.Object); err != nil && client.Get(ctx, resource, obj.GetNamespace(), obj.GetName(), nil) != nil {
			return fmt.Errorf("creating %s: %w", manifest.RefOf(obj.Unstructured), err)
		}
	}
	return nil
}
