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
      # It must be able to run on the nodes that it has tainted, and still leave one that has died. The first match counts.
      tolerations:
        - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 60}
        - {operator: Exists, effect: NoSchedule}
        - {operator: Exists, effect: NoExecute}
