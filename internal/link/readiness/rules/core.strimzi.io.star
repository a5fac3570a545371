"""A StrimziPodSet counts its pods, and has a condition only for an error."""

def StrimziPodSet(obj):
    status = obj.status
    if not status:
        return waiting()
    want = len(obj.spec.pods) or status.pods or 0
    return (when(failing, holds(status, "Error") or holds(status, "NotReady")) or
            short_of(want, status, "readyPods", "currentPods") or
            ready("%d/%d pods ready" % (want, want)))
