"""KEDA. Active=False only means that there is no load; Fallback=True means that a trigger is failing."""

TriggerAuthentication = applied
ClusterTriggerAuthentication = applied

def ScaledObject(obj):
    status = obj.status
    return (when(waiting, holds(status, "Paused")) or
            when(failing, holds(status, "Fallback") or denied(status, "Ready")) or
            all_true(status, "Ready"))

ScaledJob = ScaledObject
