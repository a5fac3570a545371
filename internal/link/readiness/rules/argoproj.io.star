"""Argo CD, Rollouts and Workflows. ApplicationSets and Argo Events follow the conventions."""

AppProject = applied
AnalysisTemplate = applied
ClusterAnalysisTemplate = applied
WorkflowTemplate = applied
ClusterWorkflowTemplate = applied

def Application(obj):
    status = obj.status
    for c in status.conditions:
        if c.type.endswith("Error"):
            return failing(c.type, c.message)
    operation = status.operationState
    if operation.phase in ["Running", "Terminating"]:
        return waiting("syncing", operation.message)
    if status.sync.status != "Synced":
        verdict = failing if operation.phase in ["Failed", "Error"] else waiting
        return verdict(status.sync.status or "not compared yet", operation.message)
    return by_phase(status.health.status, status.health.message, good = ["Healthy"], bad = ["Degraded"])

def _run(obj):
    return by_phase(obj.status.phase, obj.status.message, good = ["Succeeded", "Successful"], fatal = ["Failed", "Error"])

Workflow = _run
AnalysisRun = _run
Experiment = _run

def CronWorkflow(obj):
    """It gets no status until its first run, unless something is wrong."""
    trouble = holds(obj.status, "SpecError") or holds(obj.status, "SubmissionError")
    return when(failing, trouble) or APPLIED

def Rollout(obj):
    status = obj.status
    workload = obj.metadata.annotations["rollout.argoproj.io/workload-generation"]
    if workload and workload != status.workloadObservedGeneration:
        return waiting("generation %s of its workload is not observed yet" % workload)
    if status.phase:
        return by_phase(status.phase, status.message, good = ["Healthy"], bad = ["Degraded"])
    if status.pauseConditions:
        return waiting("Paused", status.pauseConditions[0].reason)
    return None if status else waiting()
