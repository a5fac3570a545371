apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [web_v1_site.yaml, web_v1alpha1_site.yaml]
