# Kinds that have a built-in rule. The format is that of generic.yaml.
Stage.kwok.x-k8s.io: [{want: ready}]
Kafka.kafka.strimzi.io:
  - {want: waiting, says: no controller has written}
  - {want: waiting, says: Creating, status: {conditions: [NotReady=True/Creating]}}
  - {want: failing, says: bad listener, status: {conditions: [NotReady=True/InvalidResourceException/bad listener]}}
  - {want: waiting, status: {conditions: [ReconciliationPaused=True]}}
  - {want: waiting, status: {conditions: [Warning=True/UnknownFields]}}
  - {want: ready, status: {kafkaMetadataState: KRaft, conditions: [Warning=True/InvalidConfig, Ready=True]}}
  - {want: waiting, metadata: {generation: 2}, status: {observedGeneration: 1, conditions: [Ready=True]}}
  - {want: waiting, says: annotation, metadata: {annotations: {strimzi.io/pause-reconciliation: "true"}}, status: {conditions: [Ready=True]}}
KafkaTopic.kafka.strimzi.io: [{want: failing, status: {conditions: [Ready=False/NotSupported]}}, {want: ready, status: {conditions: [Ready=True]}}]
KafkaNodePool.kafka.strimzi.io:
  - {want: waiting, spec: {replicas: 1}}
  - {want: waiting, spec: {replicas: 3}, status: {replicas: 1, nodeIds: [0]}}
  - {want: ready, spec: {replicas: 1}, status: {conditions: [], replicas: 1, nodeIds: [0]}}
KafkaConnector.kafka.strimzi.io:
  - {want: failing, says: no table, status: {conditions: [Ready=True], connectorStatus: {connector: {state: RUNNING}, tasks: [{state: FAILED, trace: "no table\n  at x"}]}}}
  - {want: waiting, status: {conditions: [Ready=True], connectorStatus: {connector: {state: UNASSIGNED}}}}
  - {want: ready, spec: {state: stopped}, status: {conditions: [Ready=True], connectorStatus: {connector: {state: STOPPED}}}}
KafkaRebalance.kafka.strimzi.io:
  - {want: waiting, says: approve, status: {conditions: [ProposalReady=True]}}
  - {want: waiting, status: {conditions: [Rebalancing=True]}}
  - {want: ready, status: {conditions: [Ready=True]}}
StrimziPodSet.core.strimzi.io:
  - {want: waiting, spec: {pods: [{}, {}]}, status: {pods: 2, readyPods: 2, currentPods: 1}}
  - {want: ready, spec: {pods: [{}, {}]}, status: {pods: 2, readyPods: 2, currentPods: 2}}
CertificateRequest.cert-manager.io: [{want: failed, status: {conditions: [Denied=True]}}, {want: waiting, status: {conditions: [Approved=True]}}]
Order.acme.cert-manager.io: [{want: waiting, status: {state: ready}}, {want: ready, status: {state: valid}}]
Cluster.postgresql.cnpg.io:
  - {want: waiting, status: {phase: Switchover in progress, conditions: [Ready=True]}}
  - {want: failing, status: {phase: Unable to create required cluster objects}}
  - {want: waiting, spec: {instances: 3}, status: {phase: Cluster in healthy state, readyInstances: 2}}
  - {want: waiting, metadata: {annotations: {cnpg.io/hibernation: "on"}}, status: {phase: Cluster in healthy state}}
  - {want: ready, spec: {instances: 1}, status: {phase: Cluster in healthy state, readyInstances: 1, conditions: [Ready=True]}}
Backup.postgresql.cnpg.io: [{want: waiting, status: {phase: started}}, {want: ready, status: {phase: completed}}]
Pooler.postgresql.cnpg.io: [{want: ready, status: {instances: 1}}]
Database.postgresql.cnpg.io: [{want: failing, says: no role, status: {applied: false, message: no role}}, {want: ready, status: {applied: true}}]
ServiceMonitor.monitoring.coreos.com: [{want: ready}, {want: failing, status: {bindings: [{conditions: [Accepted=False/InvalidConfiguration]}]}}]
Gateway.gateway.networking.k8s.io:
  - {want: waiting, status: {conditions: [Accepted=True]}}
  - {want: failing, says: listener web, status: {conditions: [Accepted=True, Programmed=True], listeners: [{name: web, conditions: [ResolvedRefs=False/InvalidCertificateRef]}]}}
  - {want: ready, status: {conditions: [Accepted=True, Programmed=True], listeners: [{name: web, conditions: [Programmed=True, Conflicted=False]}]}}
HTTPRoute.gateway.networking.k8s.io:
  - {want: failing, status: {parents: [{parentRef: {name: a}, conditions: [Accepted=True, ResolvedRefs=False/BackendNotFound]}]}}
  - {want: waiting, says: parent b, spec: {parentRefs: [{name: a}, {name: b}]}, status: {parents: [{parentRef: {name: a}, conditions: [Accepted=True]}]}}
  - {want: waiting, metadata: {generation: 2}, status: {parents: [{conditions: [{type: Accepted, status: "True", observedGeneration: 1}]}]}}
  - {want: ready, spec: {parentRefs: [{name: a}]}, status: {parents: [{parentRef: {name: a}, conditions: [Accepted=True, ResolvedRefs=True]}]}}
HelmRepository.source.toolkit.fluxcd.io: [{want: ready, spec: {type: oci}}, {want: waiting, status: {conditions: [Ready=Unknown]}}]
Alert.notification.toolkit.fluxcd.io: [{want: ready}]
Application.argoproj.io:
  - {want: waiting}
  - {want: waiting, says: OutOfSync, status: {health: {status: Healthy}, sync: {status: OutOfSync}}}
  - {want: failing, says: no repo, status: {health: {status: Healthy}, conditions: [{type: ComparisonError, message: no repo}]}}
  - {want: ready, status: {health: {status: Healthy}, sync: {status: Synced}, conditions: [{type: OrphanedResourceWarning}]}}
Workflow.argoproj.io: [{want: waiting, status: {phase: Running}}, {want: failed, status: {phase: Error}}, {want: ready, status: {phase: Succeeded}}]
CronWorkflow.argoproj.io: [{want: ready}, {want: failing, status: {conditions: [SpecError=True]}}]
Rollout.argoproj.io:
  - {want: waiting, metadata: {annotations: {rollout.argoproj.io/workload-generation: "4"}}, status: {phase: Healthy, workloadObservedGeneration: "3"}}
  - {want: waiting, status: {phase: Paused, conditions: [Available=True]}}
  - {want: ready, status: {phase: Healthy}}
Provider.pkg.crossplane.io: [{want: waiting, status: {conditions: [Installed=True]}}, {want: ready, status: {conditions: [Installed=True, Healthy=True]}}]
CompositeResourceDefinition.apiextensions.crossplane.io: [{want: waiting, spec: {claimNames: {kind: X}}, status: {conditions: [Established=True]}}]
ProviderConfig.aws.upbound.io: [{want: ready, status: {users: 2}}]
Bucket.s3.aws.upbound.io:
  - {want: failing, spec: {forProvider: {region: x}}, status: {conditions: [Ready=True, Synced=True, LastAsyncOperation=False/ApplyFailure]}}
  - {want: ready, spec: {forProvider: {region: x}}, status: {conditions: [Ready=True, Synced=True]}}
ScaledObject.keda.sh:
  - {want: ready, status: {conditions: [Ready=True, Active=False, Fallback=False, Paused=Unknown]}}
  - {want: failing, status: {conditions: [Ready=True, Fallback=True]}}
ClusterExternalSecret.external-secrets.io: [{want: ready, status: {conditions: [NotReady=True, Ready=True]}}, {want: failing, status: {conditions: [Ready=True, PartiallyReady=True]}}]
Service.serving.knative.dev: [{want: failing, status: {conditions: [Ready=False/RevisionMissing]}}, {want: waiting, status: {conditions: [Ready=Unknown]}}]
Revision.serving.knative.dev: [{want: ready, status: {conditions: [Active=False/NoTraffic, Ready=True]}}]
VirtualService.networking.istio.io: [{want: ready}, {want: failing, says: IST0101, status: {validationMessages: [{level: ERROR, type: {code: IST0101}}]}}]
IstioOperator.install.istio.io: [{want: waiting}, {want: ready, status: {status: 3}}, {want: failing, status: {status: ERROR}}]
Elasticsearch.elasticsearch.k8s.elastic.co:
  - {want: ready, spec: {nodeSets: [{count: 1}]}, status: {phase: Ready, health: yellow, availableNodes: 1}}
  - {want: waiting, spec: {nodeSets: [{count: 3}]}, status: {phase: Ready, health: yellow, availableNodes: 3}}
  - {want: waiting, spec: {nodeSets: [{count: 3}]}, status: {phase: Ready, health: green, availableNodes: 2}}
  - {want: failing, status: {phase: Invalid}}
Kibana.kibana.k8s.elastic.co:
  - {want: waiting, status: {health: red}}
  - {want: waiting, status: {health: green, associationStatus: Pending}}
  - {want: ready, spec: {count: 1}, status: {health: green, availableNodes: 1, associationStatus: Established}}
RabbitmqCluster.rabbitmq.com:
  - {want: ready, status: {conditions: [AllReplicasReady=True, ClusterAvailable=True, NoWarnings=False/MemoryRequestNotEqualLimit, ReconcileSuccess=True]}}
  - {want: waiting, status: {conditions: [AllReplicasReady=False/NotAllPodsReady, ClusterAvailable=True]}}
  - {want: failing, status: {conditions: [ReconcileSuccess=False/TLSError]}}
Cluster.cluster.x-k8s.io:
  - {want: waiting, status: {phase: Provisioned}}
  - {want: failed, status: {failureMessage: no quota}}
  - {want: ready, status: {phase: Provisioned, conditions: [Available=True]}}
Machine.cluster.x-k8s.io: [{want: waiting, status: {phase: Provisioned, conditions: [Ready=True]}}, {want: ready, status: {phase: Running, conditions: [Ready=True]}}]
MachineHealthCheck.cluster.x-k8s.io: [{want: waiting, status: {expectedMachines: 2, currentHealthy: 1}}]
DockerMachineTemplate.infrastructure.cluster.x-k8s.io: [{want: ready}]
Subscription.operators.coreos.com:
  - {want: waiting, status: {state: UpgradePending, conditions: [CatalogSourcesUnhealthy=False]}}
  - {want: failing, status: {conditions: [ResolutionFailed=True]}}
  - {want: ready, status: {state: AtLatestKnown, installedCSV: x.v1, conditions: [InstallPlanMissing=True]}}
ClusterServiceVersion.operators.coreos.com: [{want: waiting, status: {phase: InstallReady}}, {want: ready, status: {phase: Succeeded}}]
OperatorGroup.operators.coreos.com: [{want: ready, status: {namespaces: [a]}}]
Canary.flagger.app: [{want: ready, status: {phase: Initialized}}, {want: waiting, status: {phase: Progressing}}]
InferenceService.serving.kserve.io:
  - {want: failing, status: {conditions: [Ready=True], modelStatus: {transitionStatus: BlockedByFailedLoad}}}
  - {want: ready, status: {conditions: [Ready=True, Stopped=False], modelStatus: {transitionStatus: UpToDate}}}
SparkApplication.sparkoperator.k8s.io:
  - {want: waiting, status: {applicationState: {state: RUNNING}}}
  - {want: ready, spec: {restartPolicy: {type: Always}}, status: {applicationState: {state: RUNNING}, executorState: {a: RUNNING, b: FAILED}}}
  - {want: ready, status: {applicationState: {state: COMPLETED}}}
SparkApplication.spark.apache.org:
  - {want: failing, status: {currentState: {currentStateSummary: ResourceReleased}, stateTransitionHistory: {"9": {currentStateSummary: RunningHealthy}, "10": {currentStateSummary: Failed}}}}
  - {want: ready, status: {currentState: {currentStateSummary: RunningHealthy}}}
FlinkDeployment.flink.apache.org:
  - {want: waiting, status: {lifecycleState: DEPLOYED, jobManagerDeploymentStatus: DEPLOYED_NOT_READY}}
  - {want: waiting, spec: {job: {state: running}}, status: {jobManagerDeploymentStatus: READY, jobStatus: {state: CREATED}}}
  - {want: ready, status: {lifecycleState: STABLE, jobManagerDeploymentStatus: READY, jobStatus: {state: RUNNING}}}
Tenant.minio.min.io: [{want: ready, status: {currentState: Initialized}}, {want: waiting, status: {currentState: Provisioning MinIO Statefulset}}]
CephCluster.ceph.rook.io:
  - {want: waiting, says: 1 osd down, status: {phase: Ready, ceph: {health: HEALTH_WARN, details: {OSD_DOWN: {message: 1 osd down}}}}}
  - {want: ready, status: {phase: Ready, ceph: {health: HEALTH_OK}}}
VirtualMachineInstance.kubevirt.io: [{want: waiting, status: {phase: Running}}, {want: ready, status: {phase: Running, conditions: [Ready=True]}}]
DataVolume.cdi.kubevirt.io: [{want: waiting, status: {phase: UploadReady}}]
Grafana.grafana.integreatly.org: [{want: waiting, status: {stage: deployment, stageStatus: success}}, {want: ready, status: {stage: complete, stageStatus: success}}]
GrafanaDashboard.grafana.integreatly.org: [{want: waiting, status: {NoMatchingInstances: true}}, {want: ready, status: {hash: abc}}]
OpenTelemetryCollector.opentelemetry.io: [{want: waiting, status: {scale: {statusReplicas: 0/0}}}, {want: ready, status: {scale: {statusReplicas: 1/1}}}, {want: ready, spec: {mode: sidecar}}]
PipelineRun.tekton.dev: [{want: failed, status: {conditions: [Succeeded=False/Cancelled]}}, {want: waiting, status: {conditions: [Succeeded=Unknown/Running]}}]
Queue.sqs.services.k8s.aws: [{want: failed, status: {conditions: [ACK.Terminal=True]}}, {want: ready, status: {state: pending, conditions: [ACK.ResourceSynced=True]}}]
RayJob.ray.io: [{want: waiting, status: {jobStatus: RUNNING, rayClusterStatus: {state: ready}}}, {want: ready, status: {jobStatus: SUCCEEDED}}]
RayService.ray.io: [{want: ready, status: {serviceStatus: Running}}]
CloneSet.apps.kruise.io:
  - {want: ready, spec: {replicas: 4, updateStrategy: {partition: 50%}}, status: {availableReplicas: 4, updatedReadyReplicas: 2}}
  - {want: waiting, spec: {replicas: 4}, status: {availableReplicas: 4, updatedReadyReplicas: 2}}
Upstream.gloo.solo.io: [{want: ready, status: {reportedBy: gloo, state: 1}}, {want: failing, status: {statuses: {a: {state: Accepted}, b: {state: Warning}}}}]
PerconaServerMongoDB.psmdb.percona.com:
  - {want: ready, status: {state: ready, conditions: [initializing=True, error=True, ready=True]}}
  - {want: failing, says: lost a node, status: {state: error, message: [lost a node]}}
PostgresCluster.postgres-operator.crunchydata.com:
  - {want: waiting, spec: {instances: [{name: a}]}, status: {conditions: [PGBackRestRepoHostReady=True]}}
  - {want: ready, spec: {instances: [{replicas: 1}]}, status: {instances: [{name: "00", readyReplicas: 1, updatedReplicas: 1}]}}
HorizontalRunnerAutoscaler.actions.summerwind.dev: [{want: waiting}, {want: ready, status: {desiredReplicas: 0}}]
RunnerSet.actions.summerwind.dev: [{want: waiting, status: {conditions: [Ready=False/SchedulerError]}}, {want: ready, status: {conditions: [Ready=True/Available]}}]
RoleBasedGroup.workloads.x-k8s.io:
  - {want: waiting}
  - {want: ready, status: {conditions: [Ready=True/AllRolesReady, RollingUpdateInProgress=False/UpToDate]}}
  - {want: waiting, says: Paused, status: {conditions: [Ready=True/AllRolesReady, RollingUpdateInProgress=True/Paused]}}
  - {want: waiting, says: role a has 0/1, status: {conditions: [Ready=False/RoleNotReady/role a has 0/1 ready, RollingUpdateInProgress=True/Updating]}}
  - {want: failed, status: {conditions: [Ready=True/AllRolesReady, RollingUpdateInProgress=True/UpdateBlocked]}}
  - {want: failed, says: cycle, status: {conditions: [Ready=False/InvalidSpec/a cycle]}}
  - {want: failing, status: {conditions: [Ready=False/NameConflict]}}
  - {want: waiting, says: PodGroupUnavailable, status: {conditions: [Ready=False/PodGroupUnavailable]}}
  - {want: waiting, says: annotations, metadata: {annotations: {rbg.workloads.x-k8s.io/a: b}}, status: {observedAnnotations: [], conditions: [Ready=True/AllRolesReady]}}
  - {want: ready, metadata: {annotations: {rbg.workloads.x-k8s.io/a: b, c: d}}, status: {observedAnnotations: [rbg.workloads.x-k8s.io/a=b], conditions: [Ready=True/AllRolesReady]}}
  - {want: ready, metadata: {annotations: {rbg.workloads.x-k8s.io/a: b}}, status: {conditions: [Ready=True/AllRolesReady]}}
RoleBasedGroupSet.workloads.x-k8s.io:
  - {want: ready, status: {conditions: [Ready=True/AllReplicasReady, RollingUpdateInProgress=False/UpToDate]}}
  - {want: waiting, says: Updating, status: {conditions: [Ready=True/AllReplicasReady, RollingUpdateInProgress=True/Updating]}}
  - {want: failed, status: {conditions: [Ready=False/InvalidSpec]}}
CoordinatedPolicy.workloads.x-k8s.io: [{want: failing, status: {conditions: [Ready=False/GroupNotFound]}}, {want: ready, status: {conditions: [Ready=True/Applied]}}]
ClusterEngineRuntimeProfile.workloads.x-k8s.io: [{want: failed, status: {conditions: [Ready=False/InvalidSpec]}}, {want: ready, status: {conditions: [Ready=True/Valid]}}]
RoleBasedGroupScalingAdapter.workloads.x-k8s.io: [{want: waiting, says: no role r, spec: {scaleTargetRef: {name: g, role: r}}, status: {phase: NotBound}}, {want: ready, status: {phase: Bound}}]
NodeReadinessRule.readiness.node.x-k8s.io:
  - {want: waiting}
  - {want: ready, status: {observedGeneration: 1}}
  - {want: ready, status: {conditions: [Ready=True/Evaluated]}}
  - {want: waiting, status: {conditions: [Ready=False/Evaluating]}}
  - {want: failed, status: {conditions: [Ready=False/InvalidSelector]}}
  - {want: failing, says: forbidden, status: {observedGeneration: 1, failedNodes: [{nodeName: a, message: forbidden}]}}
K8sRequiredLabels.constraints.gatekeeper.sh:
  - {want: ready, metadata: {generation: 1}, status: {totalViolations: 0, byPod: [{enforced: true, observedGeneration: 1}]}}
  - {want: ready, status: {totalViolations: 2, violations: [{message: a label is missing}], byPod: [{enforced: true}]}}
  - {want: waiting, says: this generation, metadata: {generation: 2}, status: {byPod: [{enforced: true, observedGeneration: 1}]}}
  - {want: waiting, says: pod b does not enforce, status: {byPod: [{id: a, enforced: true}, {id: b}]}}
  - {want: waiting, status: {totalViolations: 0}}
  - {want: failing, says: no such field, status: {byPod: [{id: a, errors: [{message: no such field}]}]}}
ConstraintTemplate.templates.gatekeeper.sh:
  - {want: ready, status: {created: true, byPod: [{id: a}]}}
  - {want: waiting, status: {byPod: [{id: a}]}}
  - {want: failing, says: rego_parse_error, status: {created: true, byPod: [{id: a, errors: [{message: rego_parse_error}]}]}}
Assign.mutations.gatekeeper.sh: [{want: waiting}, {want: ready, status: {byPod: [{enforced: true}]}}]
Config.config.gatekeeper.sh: [{want: ready}, {want: failing, status: {byPod: [{errors: [{message: bad}]}]}}]
Image.caching.internal.knative.dev: [{want: ready}, {want: waiting, status: {conditions: [Ready=Unknown]}}]
PodAutoscaler.autoscaling.internal.knative.dev:
  - {want: ready, status: {conditions: [Ready=False/NoTraffic, Active=False/NoTraffic]}}
  - {want: waiting, status: {conditions: [Ready=Unknown/Queued, Active=Unknown/Queued]}}
IPAddressPool.metallb.io: [{want: ready, status: {assignedIPv4: 0, availableIPv4: 11, availableIPv6: 0}}]
CleanupPolicy.kyverno.io: [{want: ready, status: {lastExecutionTime: "2026-01-01T00:00:00Z"}}, {want: waiting, status: {conditions: [Ready=False]}}]
Workload.kueue.x-k8s.io:
  - {want: ready, status: {conditions: [QuotaReserved=True, Admitted=True]}}
  - {want: waiting, says: no quota, status: {conditions: [QuotaReserved=False/Pending/no quota]}}
  - {want: failed, status: {conditions: [Admitted=True, Finished=True/Failed]}}
KafkaConnect.kafka.strimzi.io:
  - {want: waiting, status: {conditions: [NotReady=True/StrimziTimeoutException/pods are not ready]}}
  - {want: failing, status: {conditions: [NotReady=True/InvalidResourceException]}}
