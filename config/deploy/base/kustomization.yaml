# What the controllers' bases share. Each adds its role, its arguments, a namespace and a suffix.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - access.yaml
  - deployment.yaml
