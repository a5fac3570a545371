"""Node readiness. A rule is ready once it is enforced, though its nodes may still be tainted."""

def NodeReadinessRule(obj):
    refused = denied(obj.status, "Ready")
    if refused and refused.reason == "InvalidSelector":
        return failed(refused)
    if obj.status.failedNodes:
        return failing(refused or "%s: %s" % (obj.status.failedNodes[0].nodeName, obj.status.failedNodes[0].message))
    if obj.status.conditions:
        return all_true(obj.status, "Ready")

    # Other controllers of this kind write no conditions.
    return ready("evaluated") if obj.status.observedGeneration else waiting("not evaluated yet")
