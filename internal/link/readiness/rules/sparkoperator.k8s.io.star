"""Kubeflow's Spark operator. An application must complete, unless it is set to run for ever."""

def SparkApplication(obj):
    state = obj.status.applicationState
    if state.state == "RUNNING" and obj.spec.restartPolicy.type == "Always":
        executors = obj.status.executorState
        running = len([name for name in executors if executors[name] == "RUNNING"])
        want = number(obj.spec.dynamicAllocation.minExecutors, number(obj.spec.executor.instances, 1))
        return (ready if running >= want else waiting)("RUNNING", "%d/%d executors" % (running, want))
    return by_phase(state.state, state.errorMessage, good = ["COMPLETED"], bad = ["SUBMISSION_FAILED", "FAILING"], fatal = ["FAILED"])

def ScheduledSparkApplication(obj):
    return by_phase(obj.status.scheduleState, obj.status.reason, good = ["Scheduled"], fatal = ["FailedValidation"])
