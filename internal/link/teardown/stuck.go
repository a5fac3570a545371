package teardown

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdlink/crdlink/internal/kube/cluster"
	"github.com/crdlink/crdlink/internal/link/teardown/plan"
)

// ErrStuck marks the error for objects that outlasted the timeout.
var ErrStuck = errors.New("teardown is stuck")

const noFinalizers = `{"metadata":{"finalizers":null}}`

func (p *pass) stuck(ctx context.Context, left []remaining) error {
	var text strings.Builder
	for _, one := range left {
		fmt.Fprintf(&text, "\n  %s: %s%s", one.Ref, one.cause(), p.statusMessage(ctx, one))
	}
	text.WriteString("\nNothing more was deleted. Run this again to wait longer; if nothing moves, make sure that the operator is running, and read its log.")
	if commands := p.remedy(ctx, left); len(commands) > 0 {
		text.WriteString("\nTo give up on what the finalizers would clean up:\n  " + strings.Join(commands, "\n  "))
	}
	return fmt.Errorf("%w after %s:%s", ErrStuck, p.Timeout, text.String())
}

// statusMessage is what an object's Ready condition says against it, which is often why its finalizer waits.
func (p *pass) statusMessage(ctx context.Context, one remaining) string {
	var object struct {
		Status struct{ Conditions []metav1.Condition }
	}
	_ = p.Client.Get(ctx, one.resource, one.Ref.Namespace, one.Ref.Name, &object) // it is only a hint
	ready := meta.FindStatusCondition(object.Status.Conditions, "Ready")
	if ready == nil || ready.Status == metav1.ConditionTrue || ready.Message == "" {
		return ""
	}
	return fmt.Sprintf("; its status says %.300q", ready.Message)
}

// remedy returns the commands that remove the finalizers. A webhook that is down would refuse those, so it is made optional meanwhile.
func (p *pass) remedy(ctx context.Context, left []remaining) []string {
	var before, patches, after []string
	for _, one := range left {
		if one.err != nil || !plan.NeedsOperator(one.finalizers) {
			continue
		}
		patches = append(patches, p.kubectl(slices.Concat([]string{"patch"}, p.address(ctx, one), []string{"--type=merge", "-p", noFinalizers})...))
		err := p.Client.DryRun().Merge(ctx, one.resource, one.Ref.Namespace, one.Ref.Name, json.RawMessage(noFinalizers))
		if err == nil || !strings.Contains(err.Error(), "failed calling webhook") {
			continue
		}
		for _, hook := range p.requiredWebhooks(ctx, one.resource) {
			if optional := p.setFailurePolicy(hook, admissionv1.Ignore); !slices.Contains(before, optional) {
				before = append(before, optional)
				after = append(after, p.setFailurePolicy(hook, admissionv1.Fail))
			}
		}
	}
	return slices.Concat(before, patches, after)
}

// address names an object to kubectl.
func (p *pass) address(ctx context.Context, one remaining) []string {
	resource := resourceName(one.resource)
	// Any but the stored version needs the conversion webhook, which may be down.
	var group metav1.APIGroup
	if p.Client.GetPath(ctx, cluster.APIPath(one.Ref.Group, ""), &group) == nil && len(group.Versions) > 1 {
		resource = one.resource.Plural + "." + one.resource.Version + "." + one.Ref.Group
	}
	words := []string{resource, one.Ref.Name}
	if strings.HasPrefix(one.Ref.Name, "-") {
		words = []string{resource + "/" + one.Ref.Name}
	}
	return append(words, namespaceFlag(one.Ref.Namespace)...)
}

// webhook names one entry of a webhook configuration.
type webhook struct{ plural, configuration, name string }

// requiredWebhooks returns those whose failure refuses an update of resource. The server names only the first that fails.
func (p *pass) requiredWebhooks(ctx context.Context, resource cluster.Resource) []webhook {
	var found []webhook
	for _, kind := range []cluster.Resource{cluster.MutatingWebhooks, cluster.ValidatingWebhooks} {
		// Without the right to list them, the user could not patch them either.
		_, _ = p.Client.List(ctx, cluster.Query{Resource: kind}, func(item cluster.Item) {
			var configuration admissionv1.ValidatingWebhookConfiguration // the fields in use are those of both kinds
			_ = item.Into(&configuration)
			for _, hook := range configuration.Webhooks {
				optional := hook.FailurePolicy != nil && *hook.FailurePolicy == admissionv1.Ignore
				if !optional && slices.ContainsFunc(hook.Rules, func(rule admissionv1.RuleWithOperations) bool { return coversUpdate(rule, resource) }) {
					found = append(found, webhook{kind.Plural, item.Name, hook.Name})
				}
			}
		})
	}
	return found
}

func coversUpdate(rule admissionv1.RuleWithOperations, resource cluster.Resource) bool {
	hasAny := func(list []string, wanted ...string) bool {
		return slices.ContainsFunc(wanted, func(one string) bool { return slices.Contains(list, one) })
	}
	updates := slices.Contains(rule.Operations, admissionv1.Update) || slices.Contains(rule.Operations, admissionv1.OperationAll)
	return updates && hasAny(rule.APIGroups, "*", resource.Group) && hasAny(rule.Resources, "*", "*/*", resource.Plural, resource.Plural+"/*")
}

func (p *pass) setFailurePolicy(hook webhook, policy admissionv1.FailurePolicyType) string {
	return p.kubectl("patch", hook.plural+"/"+hook.configuration, "-p", fmt.Sprintf(`{"webhooks":[{"name":%q,"failurePolicy":%q}]}`, hook.name, policy))
}
