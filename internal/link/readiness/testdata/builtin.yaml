# The format is that of generic.yaml.
ConfigMap: [{want: ready, says: applied}]
Secret: [{want: ready, data: {password: aHVudGVyMg==}}]
Role.rbac.authorization.k8s.io: [{want: ready}]
CronJob.batch: [{want: ready, spec: {suspend: true}}]
Pod:
  - {want: waiting, says: Pending}
  - {want: ready, status: {phase: Running, conditions: [Ready=True]}}
  - {want: ready, says: completed, status: {phase: Succeeded, conditions: [Ready=False/PodCompleted]}}
  - {want: failed, says: "Evicted: low on memory", status: {phase: Failed, reason: Evicted, message: low on memory}}
  - {want: failed, says: "container app: ended with exit code 137 (OOMKilled)", status: {phase: Failed, containerStatuses: [{name: app, state: {terminated: {exitCode: 137, reason: OOMKilled}}}]}}
  - {want: failing, says: "container app: CrashLoopBackOff after exit code 2: back-off", status: {phase: Running, containerStatuses: [{name: app, state: {waiting: {reason: CrashLoopBackOff, message: back-off}}, lastState: {terminated: {exitCode: 2, reason: Error}}}]}}
  - {want: failing, status: {phase: Running, containerStatuses: [{name: app, state: {terminated: {exitCode: 2}}}]}}
  - {want: failing, says: "init container setup: ErrImagePull: not found", status: {phase: Pending, initContainerStatuses: [{name: setup, state: {waiting: {reason: ErrImagePull, message: not found}}}]}}
  - {want: failing, says: no secret db, status: {phase: Pending, containerStatuses: [{name: app, state: {waiting: {reason: CreateContainerConfigError, message: no secret db}}}]}}
  - {want: waiting, says: "Unschedulable: no node fits", status: {phase: Pending, conditions: [PodScheduled=False/Unschedulable/no node fits]}}
  - {want: waiting, says: SchedulingGated, status: {phase: Pending, conditions: [PodScheduled=False/SchedulingGated]}}
  - {want: waiting, says: "container app: running, not ready", status: {phase: Running, initContainerStatuses: [{name: setup, state: {terminated: {exitCode: 0}}}], containerStatuses: [{name: app, state: {running: {}}}]}}
  - {want: unknown, says: malformed, status: {containerStatuses: [7]}}
Deployment.apps:
  - {want: waiting, says: 0/1 pods ready}
  - {want: ready, says: 2/2 pods ready, spec: {replicas: 2}, status: {replicas: 2, updatedReplicas: 2, readyReplicas: 2, availableReplicas: 2, conditions: [Available=True]}}
  - {want: waiting, says: rolling out, status: {replicas: 2, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1, conditions: [Available=True]}}
  - {want: failed, says: timed out, status: {conditions: [Progressing=False/ProgressDeadlineExceeded/timed out]}}
  # A missed deadline is history once the template has changed, and not before.
  - {want: waiting, says: an earlier revision, metadata: {managedFields: [{time: "2026-01-01T00:10:00Z", fieldsV1: {"f:spec": {"f:template": {}}}}]}, status: {replicas: 1, conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded, lastUpdateTime: "2026-01-01T00:05:00Z"}]}}
  - {want: failed, metadata: {managedFields: [{time: "2026-01-01T00:00:00Z", fieldsV1: {"f:spec": {"f:template": {}}}}, {time: "2026-01-01T00:10:00Z", fieldsV1: {"f:spec": {"f:replicas": {}}}}]}, status: {conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded, lastUpdateTime: "2026-01-01T00:05:00Z"}]}}
  - {want: ready, spec: {replicas: 0}, status: {conditions: [Progressing=False/ProgressDeadlineExceeded]}}
  - {want: failing, says: over quota, status: {conditions: [ReplicaFailure=True/FailedCreate/over quota]}}
  - {want: waiting, says: paused, spec: {paused: true}, status: {replicas: 1, readyReplicas: 1, availableReplicas: 1}}
  - {want: ready, says: paused, spec: {paused: true, progressDeadlineSeconds: 600}, status: {replicas: 1, updatedReplicas: 1, availableReplicas: 1, conditions: [Progressing=Unknown/DeploymentPaused]}}
ReplicationController:
  - {want: waiting, spec: {replicas: 2}, status: {replicas: 2, readyReplicas: 1}}
  - {want: ready, spec: {replicas: 2}, status: {replicas: 2, readyReplicas: 2}}
StatefulSet.apps:
  - {want: waiting, says: stay ready for 30 s, spec: {minReadySeconds: 30}, status: {replicas: 1, readyReplicas: 1, currentReplicas: 1, availableReplicas: 0}}
  - {want: ready, spec: {minReadySeconds: 30}, status: {replicas: 1, readyReplicas: 1, currentReplicas: 1, availableReplicas: 1}}
  - {want: waiting, spec: {replicas: 2, updateStrategy: {type: OnDelete}}, status: {replicas: 2, readyReplicas: 1}}
  - {want: ready, says: 1 keep an older spec, spec: {replicas: 2, updateStrategy: {type: OnDelete}}, status: {readyReplicas: 2, updatedReplicas: 1}}
  - {want: waiting, status: {replicas: 1, readyReplicas: 1, currentReplicas: 1, currentRevision: a, updateRevision: b}}
DaemonSet.apps:
  - {want: waiting, metadata: {generation: 1}, status: {desiredNumberScheduled: 0}}
  - {want: ready, says: no node matches, metadata: {generation: 1}, status: {observedGeneration: 1, desiredNumberScheduled: 0}}
  - {want: waiting, says: 1/2, metadata: {generation: 1}, status: {observedGeneration: 1, desiredNumberScheduled: 2, currentNumberScheduled: 2, updatedNumberScheduled: 2, numberReady: 1}}
  - {want: ready, metadata: {generation: 1}, spec: {updateStrategy: {type: OnDelete}}, status: {observedGeneration: 1, desiredNumberScheduled: 2, numberReady: 2}}
Job.batch:
  - {want: waiting, says: 1 active, status: {active: 1, startTime: "2026-01-01T00:00:00Z"}}
  - {want: waiting, says: spec.suspend, spec: {suspend: true}}
  - {want: ready, status: {conditions: [Complete=True]}}
  - {want: failed, says: BackoffLimitExceeded, status: {conditions: [Failed=True/BackoffLimitExceeded]}}
Service:
  - {want: ready, says: no external address, spec: {type: LoadBalancer}}
  - {want: ready, says: 192.0.2.1, spec: {type: LoadBalancer}, status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}}
Ingress.networking.k8s.io: [{want: ready, says: no external address}]
PersistentVolumeClaim:
  - {want: ready, status: {phase: Bound}}
  - {want: failed, status: {phase: Lost}}
  - {want: waiting, says: no storage class, status: {phase: Pending}}
  - {want: ready, silent: true, spec: {storageClassName: local}, status: {phase: Pending}}
  - {want: waiting, says: example.com/disk, metadata: {annotations: {volume.kubernetes.io/storage-provisioner: example.com/disk}}, spec: {storageClassName: fast}, status: {phase: Pending}}
PersistentVolume: [{want: ready, status: {phase: Available}}, {want: waiting, status: {phase: Released}}]
CustomResourceDefinition.apiextensions.k8s.io:
  - {want: waiting}
  - {want: waiting, status: {conditions: [NamesAccepted=True, Established=False/Installing]}}
  - {want: failed, says: in use, status: {conditions: [Established=True, NamesAccepted=False/KindConflict/in use]}}
  - {want: ready, status: {conditions: [NamesAccepted=True, Established=True]}}
APIService.apiregistration.k8s.io:
  - {want: waiting, says: MissingEndpoints, status: {conditions: [Available=False/MissingEndpoints]}}
  - {want: ready, status: {conditions: [Available=True]}}
PodDisruptionBudget.policy:
  - {want: waiting}
  - {want: ready, status: {conditions: [DisruptionAllowed=False/InsufficientPods]}}
  - {want: failing, status: {conditions: [DisruptionAllowed=False/SyncFailed]}}
  - {want: ready, says: allows no eviction, metadata: {generation: 2}, status: {observedGeneration: 1, conditions: [DisruptionAllowed=False/SyncFailed/widgets.a.test does not implement the scale subresource]}}
