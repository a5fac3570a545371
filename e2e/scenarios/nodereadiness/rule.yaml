apiVersion: readiness.node.x-k8s.io/v1alpha1
kind: NodeReadinessRule
metadata: {name: network}
spec:
  conditions: [{type: example.org/NetworkUp, requiredStatus: "True"}]
  enforcementMode: continuous
  taint: {key: readiness.k8s.io/network, effect: NoSchedule}
  nodeSelector: {matchExpressions: [{key: kubernetes.io/hostname, operator: Exists}]}
