"""Elastic Cloud on Kubernetes. Health is red until the first pod is up, so red is no failure."""

def Elasticsearch(obj):
    status = obj.status
    if status.phase != "Ready":
        return by_phase(status.phase, condition(status, "ReconciliationComplete").message, bad = ["Invalid", "Stalled"])
    nodes = 0
    for group in obj.spec.nodeSets:
        nodes += number(group.count, 0)

    # One node has nowhere to put a replica, so it stays yellow for good.
    good = ["green", "yellow"] if nodes == 1 else ["green"]
    return (short_of(nodes, status, "availableNodes") or
            when(waiting, denied(status, "ReconciliationComplete")) or
            _health(status, good))

def _health(status, good):
    return (ready if status.health in good else waiting)("health=%s" % (status.health or "unknown"))

def _application(obj):
    status = obj.status
    for key in status:
        if key.lower().endswith("associationstatus") and type(status[key]) == "string" and status[key] != "Established":
            return by_phase(status[key], key, bad = ["Failed"])
    want = number(status.expectedNodes, number(obj.spec.count, 0))
    if not status.health and want:  # Logstash had no health at first.
        return short_of(want, status, "availableNodes") or ready("availableNodes %d/%d" % (want, want))
    return short_of(want, status, "availableNodes") or _health(status, ["green"])

Agent = _application
ApmServer = _application
Beat = _application
ElasticMapsServer = _application
EnterpriseSearch = _application
Kibana = _application
Logstash = _application
