package certmanager

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	fromCertificate = "cert-manager.io/inject-ca-from"
	fromSecret      = "cert-manager.io/inject-ca-from-secret"
	allowsInjection = "cert-manager.io/allow-direct-injection"
)

var injectables = []schema.GroupVersionKind{
	{Group: "admissionregistration.k8s.io", Version: "v1", Kind: "MutatingWebhookConfiguration"},
	{Group: "admissionregistration.k8s.io", Version: "v1", Kind: "ValidatingWebhookConfiguration"},
	{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"},
	{Group: "apiregistration.k8s.io", Version: "v1", Kind: "APIService"},
}

func asksForAuthority(o client.Object) bool {
	return o.GetAnnotations()[fromCertificate]+o.GetAnnotations()[fromSecret] != ""
}

func (p *pass) injectAll(ctx context.Context) error {
	var errs []error
	for _, kind := range injectables {
		all := &metav1.PartialObjectMetadataList{}
		all.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		errs = append(errs, p.client.List(ctx, all))
		for _, item := range all.Items {
			bundle, err := p.bundleFor(ctx, item.Annotations)
			if len(bundle) > 0 {
				err = retry.RetryOnConflict(retry.DefaultRetry, func() error { return p.inject(ctx, kind, item.Name, bundle) })
			}
			if client.IgnoreNotFound(err) != nil {
				errs = append(errs, fmt.Errorf("injecting into %s %s: %w", kind.Kind, item.Name, err))
			}
		}
	}
	return errors.Join(errs...)
}

// bundleFor is empty until what the annotations name has an authority.
func (p *pass) bundleFor(ctx context.Context, annotations map[string]string) ([]byte, error) {
	var name types.NamespacedName
	name.Namespace, name.Name, _ = strings.Cut(annotations[fromSecret], "/")
	direct := true
	for _, c := range p.certificates {
		if c.Metadata.Namespace+"/"+c.Metadata.Name == annotations[fromCertificate] {
			name = c.secretName()
			direct = false
		}
	}
	secret, err := p.secret(ctx, name)
	if secret == nil || direct && secret.Annotations[allowsInjection] != "true" {
		return nil, err
	}
	return secret.Data[authorityKey], nil
}

func (p *pass) inject(ctx context.Context, kind schema.GroupVersionKind, name string, bundle []byte) error {
	target := &unstructured.Unstructured{}
	target.SetGroupVersionKind(kind)
	if err := p.live.Get(ctx, types.NamespacedName{Name: name}, target); err != nil {
		return err
	}
	changed := false
	for _, holder := range bundleHolders(target) {
		encoded, _ := holder["caBundle"].(string)
		// The sandbox may have added an authority of its own.
		if current, _ := base64.StdEncoding.DecodeString(encoded); !bytes.Contains(current, bundle) {
			holder["caBundle"] = base64.StdEncoding.EncodeToString(bundle)
			changed = true
		}
	}
	if !changed {
		return nil
	}
	return p.client.Update(ctx, target)
}

// bundleHolders returns the object's own maps that take a caBundle.
func bundleHolders(target *unstructured.Unstructured) (holders []map[string]any) {
	add := func(parent any, path ...string) {
		fields, _ := parent.(map[string]any)
		found, _, _ := unstructured.NestedFieldNoCopy(fields, path...)
		if holder, isMap := found.(map[string]any); isMap && holder["insecureSkipTLSVerify"] != true {
			holders = append(holders, holder)
		}
	}
	if target.GetKind() == "APIService" {
		add(target.Object, "spec")
	}
	add(target.Object, "spec", "conversion", "webhook", "clientConfig")
	webhooks, _ := target.Object["webhooks"].([]any)
	for _, webhook := range webhooks {
		add(webhook, "clientConfig")
	}
	return holders
}
