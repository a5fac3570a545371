"""Actions runners. An autoscaler has done its job once it names a number."""

def HorizontalRunnerAutoscaler(obj):
    status = obj.status
    if status.conditions:
        return None
    if type(status.desiredReplicas) == "int":
        return ready("desiredReplicas=%d" % status.desiredReplicas)
    return waiting("no desiredReplicas yet")
