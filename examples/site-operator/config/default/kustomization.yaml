apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: site-system
namePrefix: site-
resources: [../crd, ../rbac, ../manager, ../webhook, ../certmanager]
patches:
  - target: {kind: ValidatingWebhookConfiguration}
    patch: |
      - op: add
        path: /metadata/annotations
        value: {cert-manager.io/inject-ca-from: site-system/site-serving-cert}
