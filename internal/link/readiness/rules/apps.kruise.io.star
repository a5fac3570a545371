"""OpenKruise. Its workloads may be told to update only some pods, and they omit counts of zero."""

AdvancedCronJob = applied

def _held_back(partition, replicas):
    if type(partition) == "string":
        return (int(partition.rstrip("%")) * replicas + 99) // 100
    return number(partition, 0)

def _rollout(obj, want, up, updated):
    status, strategy = obj.status, obj.spec.updateStrategy
    if not status:
        return waiting()
    if strategy.paused == True or strategy.rollingUpdate.paused == True:
        return waiting("its update is paused")
    due = want - _held_back(strategy.partition or strategy.rollingUpdate.partition, want)
    return (short_of(want, status, up) or
            short_of(0 if strategy.type == "OnDelete" else due, status, updated) or
            ready("%s %d/%d" % (up, want, want)))

def CloneSet(obj):
    return (when(failing, holds(obj.status, "FailedScale") or holds(obj.status, "FailedUpdate")) or
            _rollout(obj, number(obj.spec.replicas, 1), "availableReplicas", "updatedReadyReplicas"))

def StatefulSet(obj):
    return _rollout(obj, number(obj.spec.replicas, 1), "readyReplicas", "updatedReplicas")

def DaemonSet(obj):
    return _rollout(obj, number(obj.status.desiredNumberScheduled, 0), "numberReady", "updatedNumberScheduled")
