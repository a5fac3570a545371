"""KubeVirt. Its machines have conditions for what they could do, and those may be False for good."""

def VirtualMachineInstance(obj):
    status = obj.status
    if status.phase in ["Succeeded", "Failed"]:
        return by_phase(status.phase, status.reason, bad = ["Failed"])
    return when(waiting, holds(status, "Paused")) or all_true(status, "Ready")

def DataVolume(obj):
    detail = condition(obj.status, "Running").message
    return by_phase(obj.status.phase, detail, good = ["Succeeded"], bad = ["Failed"])
