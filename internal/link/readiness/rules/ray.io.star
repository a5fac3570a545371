"""KubeRay. A job's status holds that of its cluster, which is ready long before the job ends."""

def RayJob(obj):
    status = obj.status
    if status.jobDeploymentStatus in ["Failed", "ValidationFailed"]:
        return failed(status.jobDeploymentStatus, status.reason, status.message)
    return by_phase(status.jobStatus or status.jobDeploymentStatus, status.message, good = ["SUCCEEDED"], bad = ["FAILED", "STOPPED"])

def RayService(obj):
    if obj.status.conditions:
        return None
    return by_phase(obj.status.serviceStatus, good = ["Running"])
