apiVersion: v1
kind: Pod
metadata:
  name: gated-workload
spec:
  nodeSelector: {pool: gated}
  containers:
    - name: main
      image: busybox:1.36
