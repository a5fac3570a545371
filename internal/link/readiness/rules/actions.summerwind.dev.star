"""Actions runners. An autoscaler has done its job once it names a number."""

def HorizontalRunnerAutoscaler(obj):
    status = obj.status
    if status.conditions:
        return None
    if type(status.desiredReplicas) == "int":
        return ready("desiredReplicas=%d" % status.desiredReplicas)
    return waiting("no desiredReplicas yet")

def any_kind(obj):
    # A pod is unschedulable for a moment while its claims are made. Its own line has the verdict on that.
    found = denied(obj.status, "Ready")
    return waiting(found) if found and found.reason in ["Unschedulable", "SchedulerError"] else None
