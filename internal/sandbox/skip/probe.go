package skip

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"strings"
	"time"

	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
)

// Admission reads webhooks from a cache, which follows writes in order but a moment late. To tell when it
// has caught up, a warning copy has one more webhook, which denies only a dry run labelled with the original's generation.
const (
	probeName   = "probe.skipped.crdlink.dev"
	probeLabel  = "crdlink.dev/skipped-generation"
	probePath   = "/probe"
	probeAnswer = "the sandbox's skipping is in force"
	// probeTimeout is spent only if another webhook refuses the dry run first.
	probeTimeout = 3 * time.Second
)

// probeResource needs no namespace, and few webhooks cover it.
var probeResource = nodev1.SchemeGroupVersion.WithResource("runtimeclasses")

func probeLabelValue(config *unstructured.Unstructured) string {
	hash := sha256.Sum256([]byte(config.GetUID()))
	return fmt.Sprintf("%x-%d", hash[:8], config.GetGeneration())
}

// probeWebhook takes from sibling, a webhook of the warning copy, the fields that the API server would otherwise default.
func (c *Controller) probeWebhook(config *unstructured.Unstructured, sibling map[string]any) map[string]any {
	webhook := maps.Clone(sibling)
	delete(webhook, "matchConditions")
	webhook["name"] = probeName
	webhook["clientConfig"] = c.clientConfig(probePath)
	webhook["namespaceSelector"] = map[string]any{}
	webhook["objectSelector"] = map[string]any{"matchLabels": map[string]any{probeLabel: probeLabelValue(config)}}
	webhook["rules"] = []any{map[string]any{
		"apiGroups": []any{probeResource.Group}, "apiVersions": []any{probeResource.Version}, "resources": []any{probeResource.Resource},
		"operations": []any{"CREATE"}, "scope": "Cluster",
	}}
	return webhook
}

// awaitAdmission returns once requests are admitted by this generation of config and its warning copy. It polls, since that cache cannot be watched.
func (c *Controller) awaitAdmission(ctx context.Context, config *unstructured.Unstructured) {
	probe := &unstructured.Unstructured{Object: map[string]any{"handler": "none"}}
	probe.SetGroupVersionKind(nodev1.SchemeGroupVersion.WithKind("RuntimeClass"))
	probe.SetName(probeName)
	probe.SetLabels(map[string]string{probeLabel: probeLabelValue(config)})
	var answer error
	err := wait.PollUntilContextTimeout(ctx, 5*time.Millisecond, probeTimeout, true, func(ctx context.Context) (bool, error) {
		_, answer = c.opts.Client.Resource(probeResource).Create(ctx, probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return answer != nil && strings.Contains(answer.Error(), probeAnswer), nil
	})
	if err != nil {
		c.opts.Log.Info("Could not confirm that skipping is in force", "name", config.GetName(), "lastAnswer", answer)
	}
}
