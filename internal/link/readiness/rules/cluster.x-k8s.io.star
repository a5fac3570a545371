"""Cluster API. Provisioned means that the infrastructure exists, not that it works."""

def _failure(status):
    if status.failureMessage or status.failureReason or status.phase == "Failed":
        return failed(status.phase, status.failureReason, status.failureMessage)
    return None

def Cluster(obj):
    status = obj.status
    if condition(status, "Available") or condition(status, "Ready"):
        return _failure(status)
    return _failure(status) or waiting(status.phase, "no Available or Ready condition yet")

def Machine(obj):
    status = obj.status
    if status.phase != "Running":
        return _failure(status) or waiting(status.phase, denied(status, "Ready"))
    return _failure(status)

MachinePool = Machine

def MachineHealthCheck(obj):
    status = obj.status
    if not status:
        return waiting()
    want = number(status.expectedMachines, 0)
    return short_of(want, status, "currentHealthy") or ready("%d machines healthy" % want)

def any_kind(obj):
    return applied(obj) if obj.kind.endswith("Template") else None
