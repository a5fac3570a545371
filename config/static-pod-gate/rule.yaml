apiVersion: readiness.node.x-k8s.io/v1alpha1
kind: NodeReadinessRule
metadata:
  name: static-pods-ready
spec:
  conditions:
    - type: StaticPodsMissing
      requiredStatus: "False"
  enforcementMode: bootstrap-only
  taint:
    key: readiness.k8s.io/static-pods-ready
    effect: NoSchedule
  nodeSelector:
    matchLabels:
      kubernetes.io/os: linux
