apiVersion: readiness.node.x-k8s.io/v1alpha1
kind: NodeReadinessRule
metadata: {name: network}
spec:
  conditions: [{type: NetworkUnavailable, requiredStatus: "False"}]
  enforcementMode: continuous
  taint: {key: readiness.k8s.io/network, effect: NoSchedule}
  nodeSelector: {matchLabels: {kubernetes.io/os: linux}}
