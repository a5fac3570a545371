apiVersion: v1
kind: Pod
metadata:
  name: slow
  labels: {app: slow}
  annotations: {crdlink.dev/simulate-start-delay: 2s}
spec:
  nodeSelector: {pool: fake}
  tolerations: [{key: kwok.x-k8s.io/node, operator: Exists}]
  containers:
    - {name: main, image: busybox:1.36}
