# A pod profile in three steps, written as such files often are: names unquoted, and no containerID.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: pull
spec:
  resourceRef:
    kind: Pod
  selector:
    matchExpressions:
      - key: .status.containerStatuses.[]
        operator: DoesNotExist
  delay:
    durationMilliseconds: 10
    jitterDurationMilliseconds: 50
  immediateNextStage: true
  next:
    event:
      type: Normal
      reason: Pulling
      message: Pulling {{ the image }}
    statusTemplate: |
      podIP: {{ PodIP }}
      containerStatuses:
      {{ range .spec.containers }}
      - name: {{ .name }}
        state:
          waiting:
            reason: Pulling
      {{ end }}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: run
spec:
  resourceRef:
    kind: Pod
  selector:
    matchExpressions:
      - key: .status.containerStatuses.[].state.waiting
        operator: Exists
  next:
    patches:
      - type: json
        root: status
        subresource: status
        template: |
          - {op: replace, path: /phase, value: Running}
          - {op: add, path: /conditions/-, value: {type: Ready, status: "True"}}
          - {op: replace, path: /containerStatuses/0/state, value: {running: {startedAt: {{ Now }}}}}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: succeed
spec:
  resourceRef:
    kind: Pod
  selector:
    matchExpressions:
      - key: .metadata.ownerReferences.[].kind
        operator: In
        values: [Job]
      - key: .status.phase
        operator: In
        values: [Running]
  next:
    statusTemplate: "phase: Succeeded"
