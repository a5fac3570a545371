"""Operator Lifecycle Manager."""

def Subscription(obj):
    status = obj.status
    for type in ["ResolutionFailed", "InstallPlanFailed", "BundleUnpackFailed", "CatalogSourcesUnhealthy"]:
        if holds(status, type):
            return failing(condition(status, type))

    # Old install plans are collected, which does no harm once the operator is in.
    if holds(status, "InstallPlanMissing") and not status.installedCSV:
        return failing(condition(status, "InstallPlanMissing"))
    pending = holds(status, "InstallPlanPending")

    # An upgrade that waits for approval leaves the installed version working.
    if pending and pending.reason == "RequiresApproval" and status.installedCSV:
        return ready("%s is installed" % status.installedCSV, "an upgrade awaits approval")
    return when(waiting, pending) or by_phase(status.state, status.installedCSV, good = ["AtLatestKnown"], bad = ["UpgradeFailed"])

def ClusterServiceVersion(obj):
    return by_phase(obj.status.phase, obj.status.message, good = ["Succeeded"], bad = ["Failed"])

def OperatorGroup(obj):
    for c in obj.status.conditions:
        if c.status == "True":  # It has conditions only for trouble.
            return failing(c)
    return ready("its namespaces are resolved") if obj.status.lastUpdated or obj.status.namespaces else waiting()
