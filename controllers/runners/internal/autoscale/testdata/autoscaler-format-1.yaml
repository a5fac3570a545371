apiVersion: actions.summerwind.dev/v1alpha1
kind: HorizontalRunnerAutoscaler
metadata:
  annotations:
    actions.summerwind.dev/webhook-jobs: '{"version":1,"open":[{"id":2,"since":1772625600},{"id":3,"since":1772625660},{"id":4}],"closed":[1]}'
  name: pool
  namespace: default
spec:
  capacityReservations:
  - expirationTime: "2026-03-04T12:30:00Z"
    name: mine
    replicas: 1
  - effectiveTime: "2026-03-04T12:00:00Z"
    expirationTime: "2026-03-04T12:30:00Z"
    name: job-2
    replicas: 1
  - effectiveTime: "2026-03-04T12:01:00Z"
    expirationTime: "2026-03-04T12:31:00Z"
    name: job-3
    replicas: 1
  - name: job-4
    replicas: 1
  maxReplicas: 2
  minReplicas: 0
  scaleTargetRef:
    name: pool
  scaleUpTriggers:
  - duration: 30m0s
    githubEvent:
      workflowJob: {}
