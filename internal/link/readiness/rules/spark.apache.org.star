"""Apache's Spark operator. The last state is about cleaning up; the one before says how the run ended."""

def any_kind(obj):
    state = obj.status.currentState
    history = obj.status.stateTransitionHistory
    cleaning = ["ResourceReleased", "TerminatedWithoutReleaseResources"]
    if state.currentStateSummary in cleaning:
        for step in sorted([int(key) for key in history]):
            if history[str(step)].currentStateSummary not in cleaning:
                state = history[str(step)]
    return by_phase(
        state.currentStateSummary,
        state.message,
        good = ["RunningHealthy", "Succeeded"],
        bad = ["Failed", "SchedulingFailure", "DriverEvicted", "DriverStartTimedOut", "DriverReadyTimedOut", "ExecutorsStartTimedOut"],
    )
