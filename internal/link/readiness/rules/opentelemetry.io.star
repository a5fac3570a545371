"""OpenTelemetry Operator. A collector's only signal is the text "ready/total"."""

Instrumentation = applied

def OpenTelemetryCollector(obj):
    if obj.spec.mode == "sidecar":
        return APPLIED
    counts = str(obj.status.scale.statusReplicas).split("/")
    if len(counts) != 2:
        return None if obj.status.conditions else waiting("no pods counted yet")
    have, total = int(counts[0]), int(counts[1])
    done = have >= total and (total > 0 or obj.spec.replicas == 0)
    return (ready if done else waiting)("%d/%d pods ready" % (have, total))
