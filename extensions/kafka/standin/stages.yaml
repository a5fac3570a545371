# What the stand-in operator does, written as Stages.
---
# Three seconds after the operator starts, registers its four CRDs, one for each run of this Stage.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: strimzi-standin-crds
  labels: {crdlink.dev/simulated: "true"}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchLabels: {strimzi.io/kind: cluster-operator, crdlink.dev/simulated: "true"}
    matchExpressions:
      - {key: .status.phase, operator: In, values: [Running]}
      - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
      - {key: '.metadata.annotations["crdlink.dev/crds-registered"]', operator: NotIn, values: ["4"]}
  weight: 1
  delay:
    durationMilliseconds: 3000
    durationFrom:
      expressionFrom: 'select(.metadata.annotations["crdlink.dev/crds-registered"]) | "0s"'
  steps:
    - apply:
        # Leaves Strimzi's real CRDs alone.
        type: create
        template: |
          {{- $done := dig "metadata" "annotations" "crdlink.dev/crds-registered" "0" . | atoi }}
          {{- $kind := index (list "KafkaNodePool" "KafkaTopic" "KafkaUser" "Kafka") $done }}
          apiVersion: apiextensions.k8s.io/v1
          kind: CustomResourceDefinition
          metadata:
            name: {{ lower $kind }}s.kafka.strimzi.io
            labels: {app: strimzi, crdlink.dev/simulated: "true"}
          spec:
            group: kafka.strimzi.io
            scope: Namespaced
            names: {kind: {{ $kind }}, plural: {{ lower $kind }}s, categories: [strimzi]}
            versions:
            {{- range list "v1" "v1beta2" "v1beta1" }}
            - name: {{ . }}
              served: true
              storage: {{ eq . "v1" }}
              subresources: {status: {}}
              schema:
                openAPIV3Schema:
                  type: object
                  description: A simulated {{ $kind }}, whose spec is not validated.
                  properties:
                    spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
                    status: {type: object, x-kubernetes-preserve-unknown-fields: true}
              additionalPrinterColumns:
              {{- if eq $kind "KafkaNodePool" }}
              - {name: Replicas, type: integer, jsonPath: .status.replicas}
              - {name: NodeIds, type: string, jsonPath: .status.nodeIds}
              {{- else }}
              - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
              {{- end }}
            {{- end }}
    - patch:
        root: metadata
        template: |
          annotations:
            crdlink.dev/crds-registered: {{ dig "metadata" "annotations" "crdlink.dev/crds-registered" "0" . | atoi | add1 | Quote }}
---
# A Stage sees one object, but a cluster's state is spread over its Kafka, node pools and StatefulSets. So each of
# them writes a report into one ConfigMap, CLUSTER-simulated-operator, and makes itself an owner of it. A report counts
# while its writer is still an owner: the garbage collector thus tells of deletions, and no finalizer can get stuck.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: strimzi-standin-kafka
  labels: {crdlink.dev/simulated: "true"}
spec:
  resourceRef: {apiGroup: kafka.strimzi.io/v1, kind: Kafka}
  selector:
    matchExpressions:
      - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
  steps:
    - apply:
        type: strategic
        template: |
          {{- $report := dict "uid" .metadata.uid "name" .metadata.name "generation" .metadata.generation "status" .status }}
          {{- $_ := set $report "version" (or .spec.kafka.version "latest" | toString) }}
          {{- $_ := set $report "brokers" .spec.kafka.replicas }}
          {{- $_ := set $report "zookeepers" .spec.zookeeper.replicas }}
          {{- $_ := set $report "operators" (pick (or .spec.entityOperator dict) "topicOperator" "userOperator" | keys | sortAlpha) }}
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: {{ .metadata.name }}-simulated-operator
            labels: {crdlink.dev/simulated: "true", crdlink.dev/kafka-reports: v1}
            ownerReferences: [{apiVersion: kafka.strimzi.io/v1, kind: Kafka, name: {{ Quote .metadata.name }}, uid: {{ Quote .metadata.uid }}}]
          data:
            kafka: {{ toJson $report | Quote }}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: strimzi-standin-node-pool
  labels: {crdlink.dev/simulated: "true"}
spec:
  resourceRef: {apiGroup: kafka.strimzi.io/v1, kind: KafkaNodePool}
  selector:
    matchExpressions:
      - {key: '.metadata.labels["strimzi.io/cluster"]', operator: Exists}
      - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
  steps:
    - apply:
        type: strategic
        template: |
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: {{ index .metadata.labels "strimzi.io/cluster" }}-simulated-operator
            labels: {crdlink.dev/simulated: "true", crdlink.dev/kafka-reports: v1}
            ownerReferences: [{apiVersion: kafka.strimzi.io/v1, kind: KafkaNodePool, name: {{ Quote .metadata.name }}, uid: {{ Quote .metadata.uid }}}]
          data:
            pool.{{ .metadata.name }}: {{ dict "uid" .metadata.uid "name" .metadata.name "generation" .metadata.generation "replicas" .spec.replicas "roles" .spec.roles "status" .status | toJson | Quote }}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: strimzi-standin-pod-group
  labels: {crdlink.dev/simulated: "true"}
spec:
  resourceRef: {apiGroup: apps/v1, kind: StatefulSet}
  selector:
    matchLabels: {strimzi.io/kind: Kafka, crdlink.dev/simulated: "true"}
    matchExpressions:
      - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
  # Good news travels slowly, which sets the pace of a cluster's start. Bad news does not wait.
  delay:
    durationFrom:
      expressionFrom: 'select((.status.readyReplicas // 0) == .spec.replicas) | "1400ms"'
  steps:
    - apply:
        type: strategic
        template: |
          {{- $ready := eq (int .status.observedGeneration) (int .metadata.generation) }}
          {{- range list .status.replicas .status.readyReplicas .status.updatedReplicas }}
          {{- $ready = and $ready (eq (int .) (int $.spec.replicas)) }}
          {{- end }}
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: {{ index .metadata.labels "strimzi.io/cluster" }}-simulated-operator
            labels: {crdlink.dev/simulated: "true", crdlink.dev/kafka-reports: v1}
            ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: {{ Quote .metadata.name }}, uid: {{ Quote .metadata.uid }}}]
          data:
            group.{{ .metadata.name }}: {{ dict "uid" .metadata.uid "name" .metadata.name "ready" $ready "revision" (index .metadata.annotations "crdlink.dev/revision") "part" (index .metadata.labels "strimzi.io/name") | toJson | Quote }}
---
# Whenever the reports change, decides what to do next and stores that as the ConfigMap's plan.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: strimzi-standin-plan
  labels: {crdlink.dev/simulated: "true"}
spec:
  resourceRef: {apiGroup: v1, kind: ConfigMap}
  selector:
    matchLabels: {crdlink.dev/kafka-reports: v1}
    matchExpressions:
      - key: '(.data.plan // "{}" | fromjson).basis == [.metadata.ownerReferences, (.data | del(.plan))]'
        operator: NotIn
        values: ["true"]
  steps:
    - patch:
        root: data
        template: |
          {{- $plan := dict "basis" (list .metadata.ownerReferences (omit .data "plan")) }}

          {{- $owners := list }}{{ range .metadata.ownerReferences }}{{ $owners = append $owners .uid }}{{ end }}
          {{- $kafka := dict }}{{ $pools := list }}{{ $existing := dict }}
          {{- range $key, $text := omit .data "plan" }}
            {{- $report := fromJson $text }}
            {{- if not (has $report.uid $owners) }}
            {{- else if eq $key "kafka" }}{{ $kafka = $report }}
            {{- else if hasPrefix "pool." $key }}{{ $pools = append $pools $report }}
            {{- else }}{{ $_ := set $existing $report.name $report }}
            {{- end }}
          {{- end }}

          {{- with $kafka }}
            {{- /* The groups of pods, in the order in which they start. */}}
            {{- $groups := list }}{{ $brokers := printf "%s-kafka" .name }}{{ $nextID := 0 }}{{ $waiting := "" }}
            {{- if .zookeepers }}
              {{- $name := printf "%s-zookeeper" .name }}
              {{- $groups = append $groups (dict "name" $name "part" $name "replicas" (int .zookeepers) "containers" (list "zookeeper")) }}
            {{- end }}
            {{- range $pools }}
              {{- $name := printf "%s-%s" $kafka.name .name }}
              {{- $groups = append $groups (dict "name" $name "part" $brokers "replicas" (int .replicas) "containers" (list "kafka") "pool" .name "firstID" $nextID) }}
              {{- $_ := set . "group" $name }}
              {{- $_ := set . "nodeIds" (untilStep (int $nextID) (add $nextID .replicas | int) 1) }}
              {{- $nextID = add $nextID .replicas }}
            {{- else }}
              {{- if .brokers }}
                {{- $groups = append $groups (dict "name" $brokers "part" $brokers "replicas" (int .brokers) "containers" (list "kafka")) }}
                {{- $nextID = int .brokers }}
              {{- end }}
            {{- end }}
            {{- if and .operators $nextID }}
              {{- $name := printf "%s-entity-operator" .name }}{{ $containers := list }}
              {{- range .operators }}{{ $containers = append $containers (kebabcase .) }}{{ end }}
              {{- $groups = append $groups (dict "name" $name "part" $name "replicas" 1 "containers" $containers) }}
            {{- end }}
            {{- $unwanted := merge dict $existing }}
            {{- range $groups }}{{ $unwanted = omit $unwanted .name }}{{ end }}
            {{- range $unwanted }}
              {{- $groups = append $groups (dict "name" .name "part" .part "replicas" 0 "containers" (list "kafka")) }}
            {{- end }}

            {{- /* Only the first group that is not ready gets any attention. */}}
            {{- $done := list }}
            {{- range $groups }}
              {{- $_ := set . "revision" (list . $kafka.uid $kafka.version | toJson | sha256sum | trunc 12) }}
              {{- $report := or (get $existing .name) dict }}
              {{- $current := eq (or $report.revision "") .revision }}
              {{- if not $current }}{{ $_ := set $plan "group" . }}{{ end }}
              {{- if not (and $current $report.ready) }}
                {{- $waiting = printf "Waiting for the pods of %s (simulated)" .name }}
                {{- break }}
              {{- end }}
              {{- $done = append $done .name }}
            {{- end }}
            {{- if not (or $waiting $nextID) }}
              {{- $waiting = printf "Waiting for spec.kafka.replicas, or a KafkaNodePool with replicas and the label strimzi.io/cluster=%s (simulated)" .name }}
            {{- end }}

            {{- /* A status is planned only where it differs from the one reported. */}}
            {{- range $pools }}
              {{- $status := dict "observedGeneration" (int .generation) "replicas" (int .replicas) "nodeIds" .nodeIds "roles" (or .roles list) }}
              {{- $reported := pick (or .status dict) "observedGeneration" "replicas" "nodeIds" "roles" }}
              {{- if and (has .group $done) (ne (toJson $status) (toJson $reported)) }}
                {{- $_ := set $plan "pool" (dict "name" .name "status" $status) }}
              {{- end }}
            {{- end }}
            {{- $condition := dict "type" "Ready" "status" "True" }}
            {{- if $waiting }}{{ $condition = dict "type" "NotReady" "status" "True" "reason" "Creating" "message" $waiting }}{{ end }}
            {{- $status := or .status dict }}
            {{- $reported := or $status.conditions (list dict) | first }}
            {{- if or (ne (int $status.observedGeneration) (int .generation)) (ne (toJson $condition) (pick $reported "type" "status" "reason" "message" | toJson)) }}
              {{- $since := and (eq (or $reported.type "") $condition.type) $reported.lastTransitionTime | default (now | date "2006-01-02T15:04:05Z07:00") }}
              {{- $_ := set $plan "condition" (merge $condition (dict "observedGeneration" (int .generation) "lastTransitionTime" $since)) }}
            {{- end }}
            {{- $_ := set $plan "kafka" (pick . "name" "uid" "version") }}
          {{- end }}
          plan: {{ toJson $plan | Quote }}
---
# Carries out a plan that rests on the present reports.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: strimzi-standin-act
  labels: {crdlink.dev/simulated: "true"}
spec:
  resourceRef: {apiGroup: v1, kind: ConfigMap}
  selector:
    matchLabels: {crdlink.dev/kafka-reports: v1}
    matchExpressions:
      - key: '(.data.plan // "{}" | fromjson).basis == [.metadata.ownerReferences, (.data | del(.plan))]'
        operator: In
        values: ["true"]
  steps:
    - apply:
        type: merge
        subresource: status
        template: |
          {{- $plan := fromJson .data.plan }}
          {{- with $plan.condition }}
          apiVersion: kafka.strimzi.io/v1
          kind: Kafka
          metadata: {name: {{ Quote $plan.kafka.name }}}
          status:
            observedGeneration: {{ int .observedGeneration }}
            conditions: [{{ toJson . }}]
          {{- end }}
    - apply:
        type: merge
        template: |
          {{- $plan := fromJson .data.plan }}{{ $kafka := $plan.kafka }}
          {{- with $plan.group }}
          apiVersion: apps/v1
          kind: StatefulSet
          metadata:
            name: {{ Quote .name }}
            annotations: {crdlink.dev/revision: {{ Quote .revision }}}
            ownerReferences: [{apiVersion: kafka.strimzi.io/v1, kind: Kafka, name: {{ Quote $kafka.name }}, uid: {{ Quote $kafka.uid }}, controller: true}]
            labels: &labels
              crdlink.dev/simulated: "true"
              strimzi.io/cluster: {{ Quote $kafka.name }}
              strimzi.io/kind: Kafka
              strimzi.io/name: {{ Quote .part }}
              strimzi.io/controller-name: {{ Quote .name }}
              {{- with .pool }}
              strimzi.io/pool-name: {{ Quote . }}
              {{- end }}
          spec:
            replicas: {{ int .replicas }}
            ordinals: {start: {{ int .firstID }}}
            podManagementPolicy: Parallel
            selector:
              matchLabels: {crdlink.dev/simulated: "true", strimzi.io/controller-name: {{ Quote .name }}}
            template:
              metadata: {labels: *labels}
              spec:
                containers:
                {{- range .containers }}
                - {name: {{ . }}, image: {{ printf "simulated.invalid/strimzi/kafka:%s" $kafka.version | Quote }}}
                {{- end }}
          {{- end }}
    - apply:
        type: merge
        subresource: status
        template: |
          {{- with (fromJson .data.plan).pool }}
          apiVersion: kafka.strimzi.io/v1
          kind: KafkaNodePool
          metadata: {name: {{ Quote .name }}}
          status: {{ toJson .status }}
          {{- end }}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: strimzi-standin-topic
  labels: {crdlink.dev/simulated: "true"}
spec:
  resourceRef: {apiGroup: kafka.strimzi.io/v1, kind: KafkaTopic}
  selector:
    matchExpressions:
      - {key: .status.observedGeneration == .metadata.generation, operator: In, values: ["false"]}
  delay: {durationMilliseconds: 300}
  next:
    statusTemplate: |
      topicName: {{ or .spec.topicName .metadata.name | Quote }}
      observedGeneration: {{ .metadata.generation }}
      conditions: [{type: Ready, status: "True", observedGeneration: {{ .metadata.generation }}, lastTransitionTime: {{ Quote Now }}}]
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: strimzi-standin-user
  labels: {crdlink.dev/simulated: "true"}
spec:
  resourceRef: {apiGroup: kafka.strimzi.io/v1, kind: KafkaUser}
  selector:
    matchExpressions:
      - {key: .status.observedGeneration == .metadata.generation, operator: In, values: ["false"]}
  delay: {durationMilliseconds: 300}
  next:
    statusTemplate: |
      username: {{ Quote .metadata.name }}
      observedGeneration: {{ .metadata.generation }}
      conditions: [{type: Ready, status: "True", observedGeneration: {{ .metadata.generation }}, lastTransitionTime: {{ Quote Now }}}]
