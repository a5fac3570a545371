# Tells the API server where to ask for logs, at first and after a restart on another port. Its weight of 0 puts it
# before the other built-in Stages, so that no pod is bound to a node that does not say.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: builtin-node-endpoint
spec:
  resourceRef: {kind: Node}
  selector:
    matchExpressions:
      - key: |
          ($hasNodeIP and all(.status.addresses[]?; .type != "InternalIP")) or
          ($nodePort != 0 and .status.daemonEndpoints.kubeletEndpoint.Port != $nodePort)
        operator: In
        values: ["true"]
      - {key: '.metadata.annotations["crdlink.dev/manual-status"]', operator: NotIn, values: ["true"]}
  next:
    statusTemplate: |
      {{- $addressed := false }}
      {{- range .status.addresses }}{{ if eq .type "InternalIP" }}{{ $addressed = true }}{{ end }}{{ end }}
      {{- if and NodeIP (not $addressed) }}
      addresses: [{type: InternalIP, address: {{ Quote NodeIP }}}]
      {{- end }}
      {{- with NodePort }}
      daemonEndpoints: {kubeletEndpoint: {Port: {{ . }}}}
      {{- end }}
---
# Makes a node Ready, at first and after the controller manager has given it up (as when a laptop sleeps).
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: builtin-node-ready
spec:
  resourceRef: {kind: Node}
  weight: -1
  selector:
    matchExpressions:
      - {key: '.status.conditions[] | select(.type == "Ready").status', operator: NotIn, values: ["True"]}
      - {key: '.metadata.annotations["crdlink.dev/manual-status"]', operator: NotIn, values: ["true"]}
  next:
    statusTemplate: |
      {{- $now := Now }}
      phase: Running
      conditions:
      {{- range NodeConditions }}
      - {{ merge (dict "lastHeartbeatTime" $now "lastTransitionTime" $now) . | toJson }}
      {{- end }}

      {{- $room := or .status.capacity (dict "cpu" "1k" "memory" "1Ti" "pods" "1M") }}
      capacity: {{ toJson $room }}
      allocatable: {{ or .status.allocatable $room | toJson }}
      nodeInfo:
        architecture: {{ or .status.nodeInfo.architecture "amd64" | Quote }}
        operatingSystem: {{ or .status.nodeInfo.operatingSystem "linux" | Quote }}
        kubeletVersion: {{ or .status.nodeInfo.kubeletVersion "simulated" | Quote }}
        containerRuntimeVersion: {{ or .status.nodeInfo.containerRuntimeVersion "simulated://none" | Quote }}
