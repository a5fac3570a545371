apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [bases/web.example.com_sites.yaml]
patches: [{path: patches/webhook_in_sites.yaml}]
