package skip

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// conditionName names the false match condition that skips a webhook. Conditions are merged by
// name, so server-side apply, kubectl apply and Helm neither remove it nor conflict with it.
const conditionName = "crdlink.dev/pods-are-simulated"

// reconcileWebhooks orders its writes so that a webhook has its condition only while its warning copy is there to warn.
func (c *Controller) reconcileWebhooks(ctx context.Context, key objectKey) error {
	config, err := c.get(ctx, key.resource, "", key.name)
	if err != nil {
		return err
	}
	if config == nil {
		c.references.set(key)
		_, err := c.writeWarningCopy(ctx, key, nil, nil)
		return err
	}
	if original := originalName(config); original != key.name {
		c.queue.Add(objectKey{key.resource, original})
		return nil
	}
	skipped, err := c.simulatedWebhooks(ctx, key, config)
	if err != nil {
		return err
	}

	config, err = c.write(ctx, key, config, withConditions(config, func(name string, has bool) bool { return has && skipped[name] }))
	if err != nil {
		return err
	}
	wroteWarningCopy, err := c.writeWarningCopy(ctx, key, config, skipped)
	if err != nil {
		return err
	}
	final, err := c.write(ctx, key, config, withConditions(config, func(name string, _ bool) bool { return skipped[name] }))
	if err != nil {
		return err
	}
	// The warning copy's probe vouches for the writes before it, so it is written last.
	if final != config {
		wroteWarningCopy, err = c.writeWarningCopy(ctx, key, final, skipped)
		if err != nil {
			return err
		}
	}
	if wroteWarningCopy {
		c.awaitAdmission(ctx, final)
	}
	return nil
}

// simulatedWebhooks says, by a webhook's name, whether its Service is simulated.
func (c *Controller) simulatedWebhooks(ctx context.Context, key objectKey, config *unstructured.Unstructured) (map[string]bool, error) {
	var refs []servicePort
	names := map[servicePort][]string{}
	for _, webhook := range webhooksOf(config) {
		if ref, found := serviceAt(webhook, "clientConfig"); found {
			refs = append(refs, ref)
			names[ref] = append(names[ref], nameOf(webhook))
		}
	}
	// This comes before the Services are read, so that a change to one is either read here or leads back here.
	c.references.set(key, refs...)

	skipped := map[string]bool{}
	for ref, webhooks := range names {
		simulated, err := c.isSimulated(ctx, ref)
		if err != nil {
			return nil, err
		}
		for _, name := range webhooks {
			skipped[name] = simulated
		}
	}
	return skipped, nil
}

// withConditions returns a copy of config in which exactly the wanted webhooks have the false condition.
func withConditions(config *unstructured.Unstructured, wanted func(name string, has bool) bool) *unstructured.Unstructured {
	config = config.DeepCopy()
	for _, webhook := range webhooksOf(config) {
		conditions, _ := webhook["matchConditions"].([]any)
		has := slices.ContainsFunc(conditions, isFalseCondition)
		switch want := wanted(nameOf(webhook), has); {
		case want && !has:
			webhook["matchConditions"] = append(conditions, map[string]any{"name": conditionName, "expression": "false"})
		case has && !want:
			removeFalseCondition(webhook)
		}
	}
	return config
}

func isFalseCondition(condition any) bool { return nameOf(condition) == conditionName }

func removeFalseCondition(webhook map[string]any) {
	conditions, _ := webhook["matchConditions"].([]any)
	conditions = slices.DeleteFunc(conditions, isFalseCondition)
	if len(conditions) == 0 {
		delete(webhook, "matchConditions")
		return
	}
	webhook["matchConditions"] = conditions
}

// webhooksOf returns the configuration's own maps, not copies. Both kinds are read alike, and unknown fields survive.
func webhooksOf(config *unstructured.Unstructured) (webhooks []map[string]any) {
	items, _ := config.Object["webhooks"].([]any)
	for _, item := range items {
		if webhook, ok := item.(map[string]any); ok {
			webhooks = append(webhooks, webhook)
		}
	}
	return webhooks
}

func nameOf(item any) string {
	fields, _ := item.(map[string]any)
	name, _ := fields["name"].(string)
	return name
}
