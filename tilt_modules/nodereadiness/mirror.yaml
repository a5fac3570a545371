# What a kubelet would create for manifests/log-shipper.yaml.
apiVersion: v1
kind: Pod
metadata:
  name: log-shipper-worker
  namespace: kube-system
  annotations:
    kubernetes.io/config.mirror: simulated
    kubernetes.io/config.hash: simulated
    kubernetes.io/config.source: file
spec:
  nodeName: worker
  containers:
    - name: shipper
      image: busybox:1.36
      resources: {requests: {cpu: 500m}}
