apiVersion: v1
kind: Pod
metadata:
  name: simulated
spec:
  nodeSelector: {pool: NAMESPACE}
  tolerations: [{key: kwok.x-k8s.io/node, operator: Exists}]
  containers:
    - {name: main, image: example.invalid/app}
