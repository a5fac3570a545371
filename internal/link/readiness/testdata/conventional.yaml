# Popular kinds that need no rule: the generic rules alone get these right. The format is that of generic.yaml.
Certificate.cert-manager.io:
  - {want: waiting, status: {conditions: [Ready=True, Issuing=True/Renewing]}}
  - {want: failing, status: {conditions: [Ready=False/DoesNotExist, Issuing=False/Failed]}}
  - {want: ready, status: {revision: 1, conditions: [Ready=True/Ready]}}
ClusterIssuer.cert-manager.io: [{want: failing, status: {conditions: [Ready=False/ErrGetKeyPair]}}, {want: ready, status: {conditions: [Ready=True/IsReady]}}]
Prometheus.monitoring.coreos.com:
  - {want: waiting, spec: {replicas: 2}, status: {paused: false, availableReplicas: 1, conditions: [Available=Degraded/SomePodsNotReady, Reconciled=True]}}
  - {want: failing, status: {conditions: [Available=True, Reconciled=False/ReconciliationFailed]}}
  - {want: ready, spec: {replicas: 2}, status: {paused: false, replicas: 2, availableReplicas: 2, updatedReplicas: 2, unavailableReplicas: 0, conditions: [Available=True, Reconciled=True]}}
GatewayClass.gateway.networking.k8s.io: [{want: waiting, status: {conditions: [Accepted=Unknown/Pending]}}, {want: ready, status: {conditions: [Accepted=True]}}]
BackendTLSPolicy.gateway.networking.k8s.io: [{want: failing, status: {ancestors: [{conditions: [Accepted=False/Conflicted]}]}}, {want: ready, status: {ancestors: [{conditions: [Accepted=True]}]}}]
Kustomization.kustomize.toolkit.fluxcd.io:
  - {want: waiting, status: {conditions: [Ready=False/DependencyNotReady]}}
  - {want: failing, status: {conditions: [Reconciling=True/ProgressingWithRetry, Ready=False/BuildFailed]}}
  - {want: ready, status: {conditions: [Ready=True/ReconciliationSucceeded]}}
HelmRelease.helm.toolkit.fluxcd.io: [{want: failed, status: {conditions: [Stalled=True/RetriesExceeded]}}, {want: ready, status: {failures: 2, history: [{status: failed}], conditions: [Ready=True]}}]
ApplicationSet.argoproj.io: [{want: failing, status: {conditions: [ErrorOccurred=True]}}, {want: ready, status: {conditions: [ErrorOccurred=False, ResourcesUpToDate=True]}}]
ExternalSecret.external-secrets.io: [{want: failing, status: {conditions: [Ready=False/SecretSyncedError]}}, {want: ready, status: {conditions: [Ready=True/SecretSynced]}}]
SecretStore.external-secrets.io: [{want: failing, status: {conditions: [Ready=False/InvalidProviderConfig]}}, {want: ready, status: {capabilities: ReadWrite, conditions: [Ready=True/Valid]}}]
Broker.eventing.knative.dev: [{want: waiting, status: {conditions: [Addressable=True, Ready=Unknown]}}, {want: ready, status: {conditions: [Ready=True]}}]
Queue.rabbitmq.com: [{want: failing, status: {conditions: [Ready=False/FailedCreateOrUpdate]}}, {want: ready, status: {conditions: [Ready=True/SuccessfulCreateOrUpdate]}}]
ClusterPolicy.kyverno.io: [{want: waiting, status: {ready: false}}, {want: ready, status: {conditions: [Ready=True/Succeeded]}}]
MariaDB.k8s.mariadb.com: [{want: waiting, status: {conditions: [Ready=False/StatefulSetNotReady]}}, {want: ready, status: {conditions: [Ready=True, Updated=True]}}]
Keycloak.k8s.keycloak.org: [{want: waiting, status: {conditions: [Ready=True, HasErrors=False, RollingUpdate=True]}}, {want: ready, status: {conditions: [Ready=True, HasErrors=False, RollingUpdate=False]}}]
KeycloakRealmImport.k8s.keycloak.org: [{want: waiting, status: {conditions: [Done=False, Started=True, HasErrors=False]}}, {want: ready, status: {conditions: [Done=True, Started=False, HasErrors=False]}}]
SealedSecret.bitnami.com: [{want: waiting, says: no key, status: {conditions: [Synced=False//no key]}}, {want: ready, status: {conditions: [Synced=True]}}]
VolumeSnapshot.snapshot.storage.k8s.io: [{want: waiting, status: {readyToUse: false}}, {want: failing, status: {readyToUse: false, error: {message: no class}}}, {want: ready, status: {readyToUse: true}}]
StorageBucket.storage.cnrm.cloud.google.com: [{want: failing, status: {conditions: [Ready=False/UpdateFailed]}}, {want: ready, status: {conditions: [Ready=True/UpToDate]}}]
NodeClaim.karpenter.sh: [{want: waiting, status: {conditions: [Launched=True, Ready=Unknown]}}, {want: ready, status: {conditions: [Launched=True, Ready=True]}}]
RayCluster.ray.io: [{want: waiting, status: {state: ready, desiredWorkerReplicas: 2, readyWorkerReplicas: 1}}, {want: ready, status: {state: ready, desiredWorkerReplicas: 2, readyWorkerReplicas: 2}}]
Backup.velero.io: [{want: failing, status: {phase: PartiallyFailed}}, {want: ready, status: {phase: Completed}}]
