apiVersion: actions.summerwind.dev/v1alpha1
kind: RunnerDeployment
metadata: {name: pool}
spec:
  template:
    spec: {repository: example/app, labels: [gpu]}
---
apiVersion: actions.summerwind.dev/v1alpha1
kind: HorizontalRunnerAutoscaler
metadata: {name: pool}
spec:
  scaleTargetRef: {name: pool}
  minReplicas: 1
  maxReplicas: 3
  scaleDownDelaySecondsAfterScaleOut: 0
  scaleUpTriggers: [{githubEvent: {workflowJob: {}}}]
