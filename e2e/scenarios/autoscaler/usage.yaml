apiVersion: kwok.x-k8s.io/v1alpha1
kind: ResourceUsage
metadata: {name: model-decode-1}
spec:
  usages: [{usage: {cpu: {value: 50m}}}]
