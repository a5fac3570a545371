apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: crdlink-rolegroups
nameSuffix: -rolegroups
resources: [../base, role.yaml]
patches: [{path: manager.yaml}]
