apiVersion: apps/v1
kind: Deployment
metadata:
  name: crdlink
spec:
  template:
    spec:
      containers:
        - name: manager
          args: [--controllers=stages, --manage-nodes-with-label-selector=crdlink.dev/simulated=true, --node-lease-duration-seconds=40]
