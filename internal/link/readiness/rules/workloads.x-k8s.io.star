"""Role-based groups. Ready counts instances of any revision, so it alone would pass a rollout that has not ended."""

def RoleBasedGroup(obj):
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

def RoleBasedGroupScalingAdapter(obj):
    target = obj.spec.scaleTargetRef
    absent = "there is no role %s in a group %s" % (target.role, target.name) if obj.status.phase == "NotBound" else ""
    return by_phase(obj.status.phase, absent, good = ["Bound"])
