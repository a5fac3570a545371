"""Strimzi reports trouble as NotReady=True. Warning conditions do no harm."""

def _held(status):
    not_ready = holds(status, "NotReady")
    if not_ready:
        # The operator gives up a wait after its timeout and starts again, while images still pull.
        starting = not_ready.reason == "Creating" or not_ready.reason.endswith("TimeoutException")
        return waiting(not_ready) if starting else failing(not_ready)
    return when(waiting, holds(status, "ReconciliationPaused"))

def any_kind(obj):
    # The topic operator says Ready=False where the others say NotReady=True.
    refused = denied(obj.status, "Ready")
    if refused and refused.reason and refused.reason != "Creating":
        return _held(obj.status) or failing(refused)
    return _held(obj.status) or all_true(obj.status, "Ready")

def KafkaTopic(obj):
    return when(ready, holds(obj.status, "Unmanaged")) or any_kind(obj)

def KafkaNodePool(obj):
    """A pool has no Ready condition: its Kafka speaks for the brokers."""
    status = obj.status
    if holds(status, "Ready"):
        return any_kind(obj)
    if not (status.observedGeneration or status.nodeIds or status.replicas):
        return _held(status) or waiting("its Kafka has not taken it in yet")
    want = number(obj.spec.replicas, 0)
    have = number(status.replicas, len(status.nodeIds) if status.nodeIds else want)
    return _held(status) or (waiting if have < want else ready)("%d/%d nodes assigned" % (have, want))

def KafkaConnector(obj):
    report = obj.status.connectorStatus
    for part in [report.connector] + list(report.tasks):
        if part.state == "FAILED":
            return failing("the connector or one of its tasks is FAILED", str(part.trace).split("\n")[0])
    wanted = str(obj.spec.state or "running").upper()
    if report.connector.state and report.connector.state != wanted:
        return _held(obj.status) or waiting("the connector is %s" % report.connector.state)
    return any_kind(obj)

def KafkaRebalance(obj):
    """The state is the type of the one condition that is True."""
    if obj.metadata.annotations["strimzi.io/rebalance-template"] == "true":
        return APPLIED
    if holds(obj.status, "ProposalReady"):
        return waiting("ProposalReady", "approve it with the annotation strimzi.io/rebalance=approve")
    for state in ["PendingProposal", "Rebalancing", "Stopped"]:
        if holds(obj.status, state):
            return waiting(state)
    return any_kind(obj)
