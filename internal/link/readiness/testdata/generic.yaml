# Each kind has a list of cases: the verdict wanted, text that the message must hold, and the object's fields.
# A condition may be written Type=Status/Reason/message.
Widget.example.com:
  # Deletion, staleness and pausing come before everything else.
  - {want: waiting, says: finalizers example.com/drain, metadata: {deletionTimestamp: "2026-01-01T00:00:00Z", finalizers: [example.com/drain]}, status: {conditions: [Ready=True]}}
  - {want: waiting, says: "generation 2, and the spec is at 3", metadata: {generation: 3}, status: {observedGeneration: 2, conditions: [Ready=True]}}
  - {want: waiting, metadata: {generation: 3}, status: {observedGeneration: "2", conditions: [Stalled=True]}}
  - {want: waiting, says: "last seen: Ready=False: BuildFailed: no such path", metadata: {generation: 1}, status: {observedGeneration: -1, conditions: [Ready=False/BuildFailed/no such path]}}
  - {want: waiting, metadata: {generation: 3}, status: {observedGeneration: 3, conditions: [{type: Ready, status: "True", observedGeneration: 2}]}}
  - {want: waiting, metadata: {generation: 3}, status: {conditions: [{type: StoreReady, status: "True", observedGeneration: 2}]}}
  - {want: waiting, metadata: {generation: 3}, status: {reconciledGeneration: 2, phase: Ready}}
  - {want: ready, metadata: {generation: 3}, status: {conditions: [{type: Ready, status: "True", observedGeneration: 3}, {type: Valid, status: "True", observedGeneration: 1}]}}
  - {want: ready, metadata: {generation: 3}, status: {observedGeneration: 7f9c4d, phase: Ready}}
  - {want: waiting, says: spec.suspend, spec: {suspend: true}, status: {conditions: [Ready=True]}}
  - {want: waiting, says: example.com/paused, metadata: {annotations: {example.com/paused: "true"}}, status: {phase: Ready}}
  - {want: ready, metadata: {annotations: {example.com/paused: "false"}}, spec: {paused: false}, status: {phase: Ready}}
  # A word inside a longer type does not outrank the summary. A type that means trouble does.
  - {want: ready, status: {conditions: [Ready=True, DeadLetterQueueEnabled=True]}}
  - {want: ready, status: {conditions: [Ready=True, RetryPolicyApplied=True]}}
  - {want: ready, status: {conditions: [Ready=True, MaintenanceWindowConfigured=True]}}
  - {want: ready, status: {conditions: [Ready=True, DeadLetterQueue=True]}}
  - {want: ready, status: {conditions: [Ready=True, ErrorPageReady=True]}}
  - {want: ready, status: {conditions: [Ready=True, RetryQueueReady=True]}}
  - {want: ready, status: {conditions: [Ready=True, AutoScalingEnabled=True]}}
  - {want: ready, status: {conditions: [Ready=True, FailedPodCleanupEnabled=True]}}
  - {want: failing, says: ReplicaFailure, status: {conditions: [Ready=True, ReplicaFailure=True]}}
  - {want: failing, says: FailedToApply, status: {conditions: [Ready=True, FailedToApply=True]}}
  - {want: failing, says: DegradedModeEnabled, status: {conditions: [Ready=True, DegradedModeEnabled=True]}}
  - {want: failing, says: InvalidConfiguration, status: {conditions: [Ready=True, InvalidConfiguration=True]}}
  - {want: failing, says: ErrorOccurred, status: {conditions: [Ready=True, ErrorOccurred=True]}}
  - {want: failing, says: FailureDetected, status: {conditions: [Ready=True, FailureDetected=True]}}
  - {want: failing, says: BackoffActive, status: {conditions: [Ready=True, BackoffActive=True]}}
  - {want: waiting, says: MaintenanceModeEnabled, status: {conditions: [Ready=True, MaintenanceModeEnabled=True]}}
  - {want: waiting, says: PartiallyApplied, status: {conditions: [Ready=True, PartiallyApplied=True]}}
  - {want: waiting, says: UpgradeInProgress, status: {conditions: [Ready=True, UpgradeInProgress=True]}}
  - {want: waiting, says: WaitingForPodsReady, status: {conditions: [Ready=True, WaitingForPodsReady=True]}}
  - {want: waiting, says: ConfigNotApplied, status: {conditions: [Ready=True, ConfigNotApplied=True]}}
  - {want: failing, status: {conditions: [DeadLetterQueueEnabled=True]}}
  # Something required is not met.
  - {want: waiting, says: RequirementsMet, status: {conditions: [Available=True, RequirementsMet=False]}}
  - {want: waiting, says: RequiredPodsScheduled, status: {conditions: [Available=True, RequiredPodsScheduled=False]}}
  - {want: waiting, says: DependenciesSatisfied, status: {conditions: [Available=True, DependenciesSatisfied=False]}}
  - {want: waiting, says: RequirementsNotMet, status: {conditions: [Available=True, RequirementsNotMet=True]}}
  - {want: waiting, says: UnmetDependencies, status: {conditions: [Available=True, UnmetDependencies=True]}}
  - {want: waiting, says: RestartRequired, status: {conditions: [Available=True, RestartRequired=True]}}
  - {want: waiting, says: MinimumReplicas, status: {conditions: [Available=True, MinimumReplicas=False]}}
  - {want: waiting, says: Storage, status: {conditions: [Available=True, Storage=False/RequirementsNotMet]}}
  - {want: waiting, says: Peers, status: {conditions: [Available=True, Peers=False/RequiredPeerMissing]}}
  - {want: ready, status: {conditions: [Ready=True, RequirementsMet=True]}}
  - {want: ready, status: {conditions: [Ready=True, UnmetDependencies=False]}}
  - {want: ready, status: {conditions: [Ready=True, RestartRequired=False]}}
  - {want: ready, status: {conditions: [Ready=True, OptionalDependenciesMet=False]}}
  - {want: ready, status: {conditions: [Ready=True, Quorum=False/NotRequired]}}
  - {want: ready, status: {conditions: [Ready=True, Backup=False/NotRequired]}}
  # Counts may be strings.
  - {want: ready, says: 2/2, spec: {replicas: "2"}, status: {readyReplicas: "2"}}
  - {want: waiting, says: 1/2, spec: {replicas: 2}, status: {readyReplicas: "1", phase: Running}}
  # Trouble.
  - {want: failed, says: "Stalled=True: BadSpec: no such size", status: {conditions: [Ready=True, Stalled=True/BadSpec/no such size]}}
  - {want: failing, says: Degraded=True, status: {conditions: [Available=True, Degraded=True]}}
  - {want: failing, says: "phase=CreateFailed: no quota", status: {phase: CreateFailed, message: no quota}}
  - {want: failing, says: no route, status: {conditions: [Ready=False/DialError/no route]}}
  - {want: failing, status: {conditions: [Ready=True, Synced=False/ReconcileError]}}
  - {want: failing, status: {conditions: [Available=True, Progressing=False/ProgressDeadlineExceeded]}}
  - {want: ready, status: {conditions: [Ready=True, LastBackup=False/BackupFailed]}}
  - {want: failing, status: {conditions: [Complete=True/JobFailed]}}
  - {want: failing, status: {conditions: [{type: Ready, status: "False", reason: Odd, severity: Error}]}}
  - {want: waiting, status: {conditions: [{type: Ready, status: Unknown, severity: Error}]}}
  - {want: failing, says: disk full, status: {phase: Running, errorMessage: disk full}}
  - {want: failing, says: bad host, status: {validationErrors: [{message: bad host}]}}
  - {want: ready, status: {phase: Running, lastError: long ago, error: ""}}
  - {want: failing, status: {failed: true}}
  - {want: failing, status: {compliant: NonCompliant}}
  # Work.
  - {want: waiting, says: warming up, status: {conditions: [Ready=False/Starting/warming up]}}
  - {want: waiting, status: {conditions: [Available=False/MinimumReplicasUnavailable]}}
  - {want: waiting, status: {conditions: [Ready=True, Reconciling=True]}}
  - {want: waiting, status: {conditions: [Available=True, Progressing=True/ReplicaSetUpdated]}}
  - {want: waiting, status: {conditions: [Available=True, Progressing=Unknown]}}
  - {want: ready, status: {conditions: [Available=True, Progressing=True/NewReplicaSetAvailable]}}
  - {want: waiting, status: {conditions: [Running=True/Running/Running reconciliation]}}
  - {want: ready, status: {conditions: [Running=True/Successful/Awaiting next reconciliation]}}
  - {want: waiting, status: {phase: NotReady}}
  - {want: waiting, status: {state: Rehydrating}}
  - {want: waiting, status: {phase: Ready, backupState: InProgress}}
  - {want: ready, status: {phase: Ready, previousPhase: Failed, desiredState: Stopped}}
  # Counts.
  - {want: waiting, says: readyReplicas 2/3, spec: {replicas: 3}, status: {readyReplicas: 2, conditions: [Ready=True]}}
  - {want: waiting, spec: {replicas: 3}, status: {replicas: 4, readyReplicas: 3, updatedReplicas: 3}}
  - {want: ready, spec: {replicas: 3}, status: {replicas: 3, readyReplicas: 3, updatedReplicas: 3}}
  - {want: ready, spec: {replicas: 0}, status: {readyReplicas: 0}}
  - {want: ready, spec: {replicas: 5}, status: {desiredReplicas: 2, readyReplicas: 2}}
  - {want: unknown, status: {replicas: 0, readyReplicas: 0}}
  - {want: unknown, spec: {replicas: 3}, status: {replicas: 3}}
  - {want: waiting, spec: {size: 3}, status: {readyMembers: 1}}
  - {want: waiting, status: {desiredNumberScheduled: 3, numberReady: 2}}
  - {want: waiting, status: {phase: Running, unavailableReplicas: 1}}
  - {want: waiting, status: {ready: 1/2}}
  - {want: ready, status: {ready: 2/2}}
  # Success.
  - {want: ready, says: "Ready=True: Done", status: {conditions: [Ready=True/Done, Warning=True/DeprecatedFieldError]}}
  - {want: waiting, says: Healthy=Unknown, status: {conditions: [Ready=True, Healthy=Unknown]}}
  - {want: waiting, status: {conditions: [Accepted=True, DatabaseReady=False]}}
  - {want: waiting, spec: {compositionRef: {name: x}}, status: {conditions: [Synced=True]}}
  - {want: ready, status: {conditions: [{type: ready, status: true}]}}
  - {want: ready, status: {conditions: {Ready: {status: "True"}}}}
  - {want: ready, status: {conditions: [Ready=False, Ready=True]}}
  - {want: waiting, status: {conditions: [{type: Ready, status: "False", lastTransitionTime: "2026-01-02T00:00:00Z"}, {type: Ready, status: "True", lastTransitionTime: "2026-01-01T00:00:00Z"}]}}
  - {want: ready, status: {ready: true}}
  - {want: waiting, status: {ready: "False"}}
  - {want: waiting, status: {healthy: false, conditions: [Ready=True]}}
  - {want: ready, status: {conditions: [StoreReady=True, SchemaApplied=True]}}
  - {want: waiting, status: {phase: Running, conditions: [StoreReady=True, SchemaApplied=False]}}
  - {want: ready, status: {conditions: [Failed=False, Degraded=False]}}
  - {want: ready, status: {state: PROVISIONING_SUCCEEDED}}
  - {want: ready, status: Ready}
  - {want: ready, status: {message: Successfully applied}}
  - {want: failing, status: {message: cannot reach the server}}
  # Parts.
  - {want: ready, status: {targets: [{name: a, conditions: [Ready=True]}, {name: b, state: Active}]}}
  - {want: waiting, says: "targets[b]: Ready=False", status: {targets: [{name: a, conditions: [Ready=True]}, {name: b, conditions: [Ready=False]}]}}
  - {want: unknown, status: {targets: [{state: Active}, {state: Purple}]}}
  - {want: ready, status: {a: {b: {c: {phase: Ready}}}}}
  - {want: unknown, status: {a: {b: {c: {d: {phase: Ready}}}}}}
  - {want: failing, status: {state: Created, store: {health: Degraded}}}
  # No signal.
  - {want: unknown, says: "`ready` argument"}
  - {want: unknown, says: "{phase=Purple, readyReplicas=1}", spec: {replicas: 1}, status: {phase: Purple, readyReplicas: 1}}
  - {want: unknown, status: {conditions: [Initialized=True]}}
  - {want: unknown, says: "{id=7, token=…, url=…}", status: {id: 7, token: abc, url: "db://me:pw@host", lastSeenTime: "2026-01-01T00:00:00Z"}}
WidgetBackup.example.com:
  - {want: waiting, says: not finished, status: {phase: Running}}
  - {want: waiting, status: {conditions: [Created=True, Running=True]}}
  - {want: ready, status: {conditions: [Created=True, Running=False, Succeeded=True]}}
  - {want: ready, status: {phase: Completed}}
