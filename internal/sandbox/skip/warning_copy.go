package skip

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/url"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
)

// A warning copy is a configuration that repeats another's skipped webhooks, with their rules, selectors and
// conditions, but calls the sandbox. So the API server itself decides which requests get the warning.
const (
	// warningCopySuffix puts a warning copy next to its original in the order of mutating webhooks, which goes by name.
	warningCopySuffix = ".crdlink-skipped"
	// warningCopyAnnotation holds the original's name. An owner reference would have the garbage
	// collector delete the warning copy of a configuration that a finalizer keeps in force.
	warningCopyAnnotation = "crdlink.dev/warns-for"
	// warningCopyTimeoutSeconds is the most allowed, so that a busy machine does not lose a warning.
	warningCopyTimeoutSeconds = int64(30)
)

func warningCopyName(original string) string {
	if len(original+warningCopySuffix) <= validation.DNS1123SubdomainMaxLength {
		return original + warningCopySuffix
	}
	hash := sha256.Sum256([]byte(original))
	return fmt.Sprintf("%s-%x%s", strings.TrimRight(original[:200], ".-"), hash[:8], warningCopySuffix)
}

// originalName returns the name of the configuration that a warning copy warns for, and for any other its own.
func originalName(config *unstructured.Unstructured) string {
	if original := config.GetAnnotations()[warningCopyAnnotation]; warningCopyName(original) == config.GetName() {
		return original
	}
	return config.GetName()
}

// writeWarningCopy makes the warning copy of a configuration hold its skipped webhooks, or deletes it if there are none.
// It reports whether it wrote a warning copy.
func (c *Controller) writeWarningCopy(ctx context.Context, original objectKey, config *unstructured.Unstructured, skipped map[string]bool) (bool, error) {
	key := objectKey{original.resource, warningCopyName(original.name)}
	current, err := c.get(ctx, key.resource, "", key.name)
	if err != nil {
		return false, err
	}
	webhooks := c.warningCopyWebhooks(config, skipped)
	if len(webhooks) == 0 {
		_, err = c.write(ctx, key, current, nil)
		return false, err
	}
	desired := current.DeepCopy()
	if desired == nil {
		desired = &unstructured.Unstructured{}
		desired.SetGroupVersionKind(config.GroupVersionKind())
		desired.SetName(key.name)
	}
	desired.SetAnnotations(map[string]string{warningCopyAnnotation: original.name})
	desired.Object["webhooks"] = webhooks
	written, err := c.write(ctx, key, current, desired)
	return written != current, err
}

func (c *Controller) warningCopyWebhooks(config *unstructured.Unstructured, skipped map[string]bool) (webhooks []any) {
	if config == nil {
		return nil
	}
	var last map[string]any
	for _, webhook := range webhooksOf(config.DeepCopy()) {
		if !skipped[nameOf(webhook)] {
			continue
		}
		ref, _ := serviceAt(webhook, "clientConfig")
		webhook["clientConfig"] = c.clientConfig(path.Join(warnPath, nameOf(webhook), ref.Namespace, ref.Name))
		webhook["admissionReviewVersions"] = []any{"v1"}
		webhook["sideEffects"] = "None"
		webhook["timeoutSeconds"] = warningCopyTimeoutSeconds
		removeFalseCondition(webhook)
		webhooks = append(webhooks, webhook)
		last = webhook
	}
	if last == nil {
		return nil
	}
	return append(webhooks, c.probeWebhook(config, last))
}

// clientConfig leads a webhook to a path of the sandbox's server.
func (c *Controller) clientConfig(path string) map[string]any {
	address := url.URL{Scheme: "https", Host: c.opts.Listener.Addr().String(), Path: path}
	return map[string]any{"url": address.String(), "caBundle": base64.StdEncoding.EncodeToString(c.opts.CA)}
}
