"""Flink. Jobs are streams, so running is ready. DEPLOYED comes before the job manager answers."""

def _trouble(status):
    cause = status.error or status.reconciliationStatus.error
    if cause or status.jobManagerDeploymentStatus == "ERROR":
        return failing(cause or "the job manager is in ERROR")
    if status.lifecycleState and status.lifecycleState not in ["STABLE", "DEPLOYED"]:
        return by_phase(status.lifecycleState, bad = ["FAILED", "ROLLED_BACK"])
    return None

def _job(status):
    return by_phase(status.jobStatus.state or "no job yet", good = ["RUNNING", "FINISHED"], bad = ["FAILING", "FAILED"])

def FlinkSessionJob(obj):
    return _trouble(obj.status) or _job(obj.status)

def FlinkDeployment(obj):
    status = obj.status
    manager = status.jobManagerDeploymentStatus
    if manager and manager != "READY":
        return _trouble(status) or waiting("the job manager is %s" % manager)
    if obj.spec.job or status.jobStatus.state or not manager:
        return _trouble(status) or _job(status)
    return _trouble(status) or ready("the job manager is READY")
