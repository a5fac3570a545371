# Keeps a node alive when there are no Leases to do so.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: builtin-node-heartbeat
spec:
  resourceRef: {kind: Node}
  weight: -1
  selector:
    matchExpressions:
      - {key: '.status.conditions[] | select(.type == "Ready").status', operator: In, values: ["True"]}
      - {key: '.metadata.annotations["crdlink.dev/manual-status"]', operator: NotIn, values: ["true"]}
  delay:
    # Counted from the last heartbeat, so that other edits to the node cannot put it off.
    durationFrom:
      expressionFrom: '.status.conditions[] | select(.type == "Ready").lastHeartbeatTime | fromdate + 20 | todate'
  next:
    statusTemplate: |
      conditions: [{type: Ready, lastHeartbeatTime: {{ Quote Now }}}]
