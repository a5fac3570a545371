# A stand-in for what actions-runner-controller leaves, written from its source and not taken from a cluster.
# In ownerReferences, the test replaces each uid with that of the owner.
apiVersion: actions.summerwind.dev/v1alpha1
kind: RunnerDeployment
metadata: {name: pool}
spec:
  replicas: 1
  effectiveTime: null
  selector: null
  template:
    metadata: {creationTimestamp: null}
    spec: {repository: acme/app, image: "", dockerdContainerResources: {}, resources: {}}
status: {availableReplicas: 1, desiredReplicas: 1, readyReplicas: 1, replicas: 1, updatedReplicas: 1}
---
apiVersion: actions.summerwind.dev/v1alpha1
kind: RunnerReplicaSet
metadata:
  name: pool-abcde
  labels: &labels {runner-deployment-name: pool, runner-template-hash: 6f9c7d5b48}
  ownerReferences: [{apiVersion: actions.summerwind.dev/v1alpha1, kind: RunnerDeployment, name: pool, controller: true, blockOwnerDeletion: true}]
spec:
  replicas: 1
  effectiveTime: null
  selector: {matchLabels: *labels}
  template:
    metadata: {creationTimestamp: null, labels: *labels}
    spec: {repository: acme/app, image: "", dockerdContainerResources: {}, resources: {}}
status: {availableReplicas: 1, readyReplicas: 1, replicas: 1}
---
apiVersion: actions.summerwind.dev/v1alpha1
kind: Runner
metadata:
  name: pool-abcde-fghij
  labels: {runner-deployment-name: pool, runner-template-hash: 6f9c7d5b48}
  annotations: {sync-time: "2026-06-01T00:00:00Z"}
  finalizers: [runner.actions.summerwind.dev]
  ownerReferences: [{apiVersion: actions.summerwind.dev/v1alpha1, kind: RunnerReplicaSet, name: pool-abcde, controller: true, blockOwnerDeletion: true}]
spec: {repository: acme/app, image: "", dockerdContainerResources: {}, resources: {}}
status:
  phase: Running
  ready: true
  lastRegistrationCheckTime: null
  registration: {repository: acme/app, token: secret-old-token, expiresAt: "2026-06-01T01:00:00Z"}
---
apiVersion: v1
kind: Pod
metadata:
  name: pool-abcde-fghij
  labels: {actions-runner: "", actions-runner-controller/inject-registration-token: "true", pod-template-hash: 8db6c5f4d, runner-deployment-name: pool, runner-template-hash: 6f9c7d5b48}
  annotations: {sync-time: "2026-06-01T00:00:00Z", actions-runner/token-expires-at: "2026-06-01T01:00:00Z"}
  finalizers: [actions.summerwind.dev/runner-pod]
  ownerReferences: [{apiVersion: actions.summerwind.dev/v1alpha1, kind: Runner, name: pool-abcde-fghij, controller: true, blockOwnerDeletion: true}]
spec:
  restartPolicy: Never
  containers:
    - name: runner
      image: summerwind/actions-runner:latest
      env: [{name: RUNNER_REPO, value: acme/app}, {name: GITHUB_URL, value: WEB_URL}, {name: RUNNER_NAME, value: pool-abcde-fghij}, {name: RUNNER_TOKEN, value: THE_TOKEN}]
    - {name: docker, image: "docker:dind"}
---
apiVersion: actions.summerwind.dev/v1alpha1
kind: RunnerSet
metadata: {name: cached}
spec:
  repository: acme/app
  serviceName: cached
  selector: {matchLabels: {app: cached}}
  template: {metadata: {labels: {app: cached}}}
  volumeClaimTemplates:
    - metadata: {name: cache}
      spec: {storageClassName: NAMESPACE, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  # It has yet to get the label runner-statefulset-name.
  name: cache-cached-klmno-0
  labels: {app: cached}
spec: {storageClassName: NAMESPACE, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
# The pod as the webhook changed it. The StatefulSet below adopts it.
apiVersion: v1
kind: Pod
metadata:
  name: cached-klmno-0
  labels: {app: cached, actions-runner: "", runnerset-name: cached, runner-template-hash: 77d8c6b59f, statefulset.kubernetes.io/pod-name: cached-klmno-0}
  finalizers: [actions.summerwind.dev/runner-pod, actions.summerwind.dev/linked-resources]
spec:
  restartPolicy: Never
  hostname: cached-klmno-0
  subdomain: cached
  containers:
    - name: runner
      image: summerwind/actions-runner:latest
      env: [{name: RUNNER_REPO, value: acme/app}, {name: GITHUB_URL, value: WEB_URL}, {name: RUNNER_NAME, value: cached-klmno-0}, {name: RUNNER_TOKEN, value: THE_TOKEN}]
  volumes: [{name: cache, persistentVolumeClaim: {claimName: cache-cached-klmno-0}}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: cached-klmno
  labels: {runner-template-hash: 77d8c6b59f}
  ownerReferences: [{apiVersion: actions.summerwind.dev/v1alpha1, kind: RunnerSet, name: cached, controller: true, blockOwnerDeletion: true}]
spec:
  serviceName: cached
  # Otherwise Kubernetes would replace a pod that it has not made.
  updateStrategy: {type: OnDelete}
  selector: {matchLabels: {app: cached, runnerset-name: cached, runner-template-hash: 77d8c6b59f}}
  template:
    metadata:
      labels: {app: cached, actions-runner: "", runnerset-name: cached, runner-template-hash: 77d8c6b59f}
    spec:
      containers: [{name: runner, image: "summerwind/actions-runner:latest", env: [{name: RUNNER_REPO, value: acme/app}]}]
  volumeClaimTemplates:
    - metadata: {name: cache}
      spec: {storageClassName: NAMESPACE, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
# Its webhooks fail closed, and their server is the controller that has just been stopped.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: actions-runner-controller-validating-webhook-configuration}
webhooks:
  - name: validate.runner.actions.summerwind.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {url: "STOPPED_URL"}
    rules: [{apiGroups: [actions.summerwind.dev], apiVersions: [v1alpha1], operations: [CREATE, UPDATE], resources: [runners, runnerreplicasets, runnerdeployments]}]
