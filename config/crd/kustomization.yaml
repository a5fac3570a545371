apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - kwok.x-k8s.io_stages.yaml
