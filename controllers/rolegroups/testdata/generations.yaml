apiVersion: workloads.x-k8s.io/v1alpha2
kind: ClusterEngineRuntimeProfile
metadata:
  name: metrics
---
apiVersion: workloads.x-k8s.io/v1alpha2
kind: RoleBasedGroup
metadata:
  name: older
spec:
  roles:
    - name: pairs
      restartPolicy: RecreateRBGOnPodRestart
      workload: {apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet}
      engineRuntimes:
        - profileName: metrics
          injectContainers: [exporter]
          containers: [{name: exporter, args: [--port=9090]}]
      leaderWorkerPattern:
        size: 2
        template: {spec: {containers: [{name: main, image: one, resources: {limits: {nvidia.com/gpu: 8}}}]}}
    - name: custom
      restartPolicy: None
      components:
        - name: head
          template: {spec: {containers: [{name: main, image: one}]}}
---
apiVersion: workloads.x-k8s.io/v1alpha2
kind: RoleBasedGroup
metadata:
  name: newer
  annotations: {rbg.workloads.x-k8s.io/group-gang-scheduling: "true"}
spec:
  roleTemplates:
    - name: base
      template:
        metadata: {creationTimestamp: null, labels: {from: template}}
        spec: {containers: [{name: main, image: one, resources: {limits: {cpu: 0.5, memory: 1Gi}}}]}
  roles:
    - name: solo
      annotations: {rbg.workloads.x-k8s.io/role-workload-type: apps/v1/StatefulSet}
      podManagementPolicy: OrderedReady
      minReadySeconds: 1
      servicePorts: [{name: http-api, port: 80, targetPort: http}]
      scalingAdapter: {enable: true, labels: {team: a}}
      rolloutStrategy:
        type: RollingUpdate
        rollingUpdate: {type: InPlaceOnly, maxUnavailable: 0, maxSurge: 25%, partition: 9, paused: true, inPlaceUpdateStrategy: {gracePeriodSeconds: 5}}
      standalonePattern:
        templateRef: {name: base}
    - name: pairs
      labels: {team: a}
      dependencies: [solo]
      leaderWorkerPattern:
        size: 2
        sharedServiceSelection: All
        restartPolicyConfig: {type: RecreateRoleInstanceOnPodRestart, baseDelaySeconds: 1, maxDelaySeconds: 1}
        templateRef:
          name: base
          patch: {spec: {containers: [{name: main, image: patched}]}}
        leaderTemplatePatch: {}
        workerTemplatePatch: {metadata: {labels: {part: worker}}}
    - name: custom
      customComponentsPattern:
        restartPolicy: None
        components:
          - name: head
            serviceName: heads
            labels: {part: head}
            annotations: {note: first}
            template: {spec: {containers: [{name: main, image: one}]}}
          - name: tail
            size: 2
            template: {spec: {containers: [{name: main, image: one}]}}
