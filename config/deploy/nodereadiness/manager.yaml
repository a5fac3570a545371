apiVersion: apps/v1
kind: Deployment
metadata:
  name: crdlink
spec:
  template:
    spec:
      containers:
        - name: manager
          args: [--controllers=nodereadiness]
      priorityClassName: system-cluster-critical
      # It must be able to run on the nodes that it has tainted.
      tolerations:
        - {operator: Exists, effect: NoSchedule}
        - {operator: Exists, effect: NoExecute}
