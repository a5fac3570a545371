apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: NAMESPACE-ready
spec:
  resourceRef: {apiGroup: example.test/v1, kind: Widget}
  selector:
    matchExpressions:
      - {key: .status.phase, operator: DoesNotExist}
  next:
    statusTemplate: "phase: Running"
