# Both controllers play these: a node becomes Ready, and a pod is created and then runs.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: node-ready
spec:
  resourceRef: {apiGroup: v1, kind: Node}
  selector:
    matchExpressions:
      - {key: '.status.conditions[] | select(.type == "Ready") | .status', operator: NotIn, values: ["True"]}
  next:
    statusTemplate: |
      {{- $now := Now }}
      phase: Running
      addresses: [{type: InternalIP, address: {{ Quote NodeIP }}}]
      conditions:
      {{- range NodeConditions }}
      - type: {{ Quote .type }}
        status: {{ Quote .status }}
        reason: {{ Quote .reason }}
        lastHeartbeatTime: {{ Quote $now }}
      {{- end }}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: pod-creating
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
      - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
      - {key: .status.podIP, operator: DoesNotExist}
  next:
    statusTemplate: |
      {{- $now := Now }}
      startTime: {{ Quote $now }}
      hostIP: {{ NodeIPWith .spec.nodeName | Quote }}
      podIP: {{ PodIPWith .spec.nodeName false .metadata.uid .metadata.name .metadata.namespace | Quote }}
      conditions:
      - type: Initialized
        status: "True"
        lastTransitionTime: {{ Quote $now }}
      - type: Ready
        status: "False"
        reason: ContainersNotReady
        lastTransitionTime: {{ Quote $now }}
      containerStatuses:
      {{- range .spec.containers }}
      - name: {{ Quote .name }}
        image: {{ Quote .image }}
        ready: false
        state:
          waiting:
            reason: ContainerCreating
      {{- end }}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: pod-running
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
      - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
      - {key: .status.podIP, operator: Exists}
      - {key: '.status.containerStatuses[].state.waiting.reason', operator: In, values: [ContainerCreating]}
  next:
    statusTemplate: |
      {{- $now := Now }}
      phase: Running
      conditions:
      - type: ContainersReady
        status: "True"
        lastTransitionTime: {{ Quote $now }}
      - type: Ready
        status: "True"
        reason: ""
        lastTransitionTime: {{ Quote $now }}
      containerStatuses:
      {{- range .spec.containers }}
      - name: {{ Quote .name }}
        image: {{ Quote .image }}
        ready: true
        started: true
        state:
          running:
            startedAt: {{ Quote $now }}
      {{- end }}
