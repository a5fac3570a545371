"""KServe. Ready stays True for the old model while a new one loads, or fails to."""

ServingRuntime = applied
ClusterServingRuntime = applied

def InferenceService(obj):
    model = obj.status.modelStatus
    if model.transitionStatus and model.transitionStatus != "UpToDate":
        return by_phase(model.transitionStatus, model.lastFailureInfo.message, bad = ["BlockedByFailedLoad", "InvalidSpec"])
    return None if condition(obj.status, "Ready") else require(obj.status, "Ready")
