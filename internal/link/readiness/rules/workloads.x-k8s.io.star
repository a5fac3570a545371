"""Role-based groups. Ready counts instances of any revision, so it alone would pass a rollout that has not ended."""

def _is_of_api(key):
    return key.split("/")[0].endswith("workloads.x-k8s.io")

def _groups(obj):
    ready_condition, rollout = condition(obj.status, "Ready"), holds(obj.status, "RollingUpdateInProgress")
    if ready_condition.reason == "InvalidSpec":
        return failed(ready_condition)
    if rollout and rollout.reason == "UpdateBlocked":
        return failed(rollout)
    if ready_condition.reason == "NameConflict":
        return failing(ready_condition)
    if rollout:
        return waiting(rollout, denied(obj.status, "Ready") or "")
    return all_true(obj.status, "Ready")

def RoleBasedGroup(obj):
    # An edit to these changes no generation. Only crdlink's controller says which it has seen.
    observed, annotations = obj.status.observedAnnotations, obj.metadata.annotations
    if type(observed) == "tuple" and list(observed) != sorted(["%s=%s" % (key, annotations[key]) for key in annotations if _is_of_api(key)]):
        return waiting("its controller has not seen its annotations yet")
    return _groups(obj)

def RoleBasedGroupSet(obj):
    return _groups(obj)

def CoordinatedPolicy(obj):
    # Its group, or a role that it names, may be applied a moment later.
    return when(failing, denied(obj.status, "Ready"))

def ClusterEngineRuntimeProfile(obj):
    return when(failed, denied(obj.status, "Ready"))

def RoleBasedGroupScalingAdapter(obj):
    target = obj.spec.scaleTargetRef
    absent = "there is no role %s in a group %s" % (target.role, target.name) if obj.status.phase == "NotBound" else ""
    return by_phase(obj.status.phase, absent, good = ["Bound"])
