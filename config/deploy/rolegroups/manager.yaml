apiVersion: apps/v1
kind: Deployment
metadata:
  name: crdlink
spec:
  template:
    spec:
      containers:
        - name: manager
          args: [--controllers=rolegroups]
