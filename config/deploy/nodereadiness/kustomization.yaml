apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: crdlink-nodereadiness
nameSuffix: -nodereadiness
resources: [../base, role.yaml]
patches: [{path: manager.yaml}]
