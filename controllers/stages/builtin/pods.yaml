# These Stages have no weight, so any other Stage that matches a pod and has one wins.

# Takes a pod from Pending to Running in one request, with its init containers done and its sidecars up.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: builtin-pod-start
spec:
  resourceRef: {kind: Pod}
  selector:
    matchExpressions:
      - {key: .status.phase, operator: In, values: [Pending]}
      - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
      - {key: '.metadata.annotations["crdlink.dev/manual-status"]', operator: NotIn, values: ["true"]}
  next:
    statusTemplate: |
      {{- $now := Quote Now }}
      phase: Running
      startTime: {{ $now }}
      {{- with NodeIPsWith .spec.nodeName }}
      hostIP: "{{ index . 0 }}"
      hostIPs: [{{ range . }}{ip: "{{ . }}"}, {{ end }}]
      {{- end }}
      {{- with PodIPsWith .spec.nodeName (or .spec.hostNetwork false) "" "" "" }}
      podIP: "{{ index . 0 }}"
      podIPs: [{{ range . }}{ip: "{{ . }}"}, {{ end }}]
      {{- end }}
      conditions:
      - {type: PodReadyToStartContainers, status: "True", lastTransitionTime: {{ $now }}}
      - {type: Initialized, status: "True", reason: null, message: null, lastTransitionTime: {{ $now }}}
      - {type: ContainersReady, status: "True", reason: null, message: null, lastTransitionTime: {{ $now }}}
      {{- if .spec.readinessGates }}
      - {type: Ready, status: "False", reason: ReadinessGatesNotReady, message: null, lastTransitionTime: {{ $now }}}
      {{- else }}
      - {type: Ready, status: "True", reason: null, message: null, lastTransitionTime: {{ $now }}}
      {{- end }}
      {{- with .spec.initContainers }}
      initContainerStatuses:
      {{- range . }}
      - name: {{ Quote .name }}
        image: {{ Quote .image }}
        ready: true
        {{- if eq (or .restartPolicy "") "Always" }}
        started: true
        state: {running: {startedAt: {{ $now }}}}
        {{- else }}
        started: false
        state: {terminated: {exitCode: 0, reason: Completed, startedAt: {{ $now }}, finishedAt: {{ $now }}}}
        {{- end }}
      {{- end }}
      {{- end }}
      containerStatuses:
      {{- range .spec.containers }}
      - {name: {{ Quote .name }}, image: {{ Quote .image }}, ready: true, started: true, state: {running: {startedAt: {{ $now }}}}}
      {{- end }}
---
# Keeps Ready equal to ContainersReady and the readiness gates, which belong to their owners. It also undoes the
# controller manager's verdict on the pods of a node that was unreachable for a while.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: builtin-pod-readiness
spec:
  resourceRef: {kind: Pod}
  selector:
    matchExpressions:
      - {key: .status.phase, operator: In, values: [Running]}
      - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
      - {key: '.metadata.annotations["crdlink.dev/manual-status"]', operator: NotIn, values: ["true"]}
      - key: |
          [.status.conditions[] | select(.status == "True").type] as $met
          | (["Ready"] - $met == []) == (["ContainersReady", .spec.readinessGates[]?.conditionType] - $met == [])
        operator: In
        values: ["false"]
  next:
    statusTemplate: |
      {{- $met := list }}
      {{- range .status.conditions }}{{ if eq .status "True" }}{{ $met = append $met .type }}{{ end }}{{ end }}
      conditions:
      - type: Ready
        lastTransitionTime: {{ Quote Now }}
        message: null
        {{- if has "Ready" $met }}
        status: "False"
        reason: {{ has "ContainersReady" $met | ternary "ReadinessGatesNotReady" "ContainersNotReady" }}
        {{- else }}
        status: "True"
        reason: null
        {{- end }}
---
# Ends the containers of a Job's pod, and of a deleted pod that a finalizer keeps in view: its owner waits for that.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: builtin-pod-finish
spec:
  resourceRef: {kind: Pod}
  selector:
    matchExpressions:
      - key: |
          if .metadata.deletionTimestamp then .metadata.finalizers != null
          else .status.phase == "Running" and any(.metadata.ownerReferences[]?; .kind == "Job") end
        operator: In
        values: ["true"]
      - {key: .status.phase, operator: In, values: [Pending, Running]}
      - {key: '.metadata.annotations["crdlink.dev/manual-status"]', operator: NotIn, values: ["true"]}
  next:
    statusTemplate: |
      {{- $now := Now }}
      {{- $killed := not (empty .metadata.deletionTimestamp) }}
      {{- $exit := $killed | ternary (dict "exitCode" 143 "reason" "Error") (dict "exitCode" 0 "reason" "Completed") }}
      phase: {{ $killed | ternary "Failed" "Succeeded" }}
      conditions:
      {{- range list "Ready" "ContainersReady" }}
      - {type: {{ . }}, status: "False", reason: {{ $killed | ternary "PodFailed" "PodCompleted" }}, lastTransitionTime: "{{ $now }}"}
      {{- end }}
      {{- range $list := list "initContainerStatuses" "containerStatuses" }}
      {{ $list }}:
      {{- range index $.status $list }}
      {{- if .state.running }}
      {{- $state := dict "terminated" (merge (dict "startedAt" .state.running.startedAt "finishedAt" $now) $exit) }}
      - {{ set (set (set . "state" $state) "ready" false) "started" false | toJson }}
      {{- else }}
      - {{ toJson . }}
      {{- end }}
      {{- end }}
      {{- end }}
---
# Confirms a deletion, without waiting out the grace period.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: builtin-pod-delete
spec:
  resourceRef: {kind: Pod}
  selector:
    matchExpressions:
      - {key: .metadata.deletionTimestamp, operator: Exists}
      - key: |
          .metadata.finalizers == null or .metadata.deletionGracePeriodSeconds != 0 and (
            (.status.phase | IN("Pending", "Running") | not) or .metadata.annotations["crdlink.dev/manual-status"] == "true")
        operator: In
        values: ["true"]
  next:
    delete: true
