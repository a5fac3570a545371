apiVersion: actions.summerwind.dev/v1alpha1
kind: RunnerDeployment
metadata:
  name: pool
spec:
  template:
    spec:
      repository: example/app
---
apiVersion: actions.summerwind.dev/v1alpha1
kind: HorizontalRunnerAutoscaler
metadata:
  name: pool
spec:
  scaleTargetRef:
    name: pool
  minReplicas: 1
  maxReplicas: 6
  scaleDownDelaySecondsAfterScaleOut: 5
  scaleUpTriggers:
    - githubEvent:
        workflowJob: {}
      duration: 5m
