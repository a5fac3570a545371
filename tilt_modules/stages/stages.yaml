apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: greeter
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchLabels: {app: slow}
    matchExpressions:
      - {key: .metadata.annotations.greeted, operator: DoesNotExist}
  steps:
    - event: {type: Normal, reason: Greeted, message: A Stage has seen this pod}
    - patch:
        template: 'metadata: {annotations: {greeted: {{ Now | Quote }} }}'
