apiVersion: v1
kind: Pod
metadata:
  name: log-shipper
  namespace: kube-system
spec:
  containers:
    - name: shipper
      image: busybox:1.36
      resources: {requests: {cpu: 500m}}
