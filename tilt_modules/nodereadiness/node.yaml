apiVersion: v1
kind: Node
metadata:
  name: worker
  labels: {pool: gated}
spec:
  taints:
    - {key: readiness.k8s.io/static-pods-ready, effect: NoSchedule}
