apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: crash}
spec:
  resourceRef: {kind: Pod}
  selector:
    matchLabels: {chaos: crash}
    matchExpressions:
      - cel: {expression: "self.status.phase == 'Running' && !has(self.metadata.deletionTimestamp)"}
  weightFrom: {expressionFrom: .metadata.annotations.odds}
  delay:
    durationMilliseconds: 1000
    jitterDurationFrom: {cel: {expression: "duration('2s')"}}
  next:
    event: {type: Warning, reason: Crashed, message: On purpose}
    statusTemplate: |
      hostIP: {{ NodeIPWith .spec.nodeName | Quote }}
      containerStatuses:
      {{- range .spec.containers }}
      - name: {{ Quote .name }}
        state: {terminated: {exitCode: {{ $.metadata.annotations.code | default 1 }}, finishedAt: {{ Now | Quote }}}}
      {{- end }}
