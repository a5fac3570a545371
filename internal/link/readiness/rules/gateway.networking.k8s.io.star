"""Gateway API. Accepted is not enough for a Gateway, and its listeners and a route's parents each have a say."""

ReferenceGrant = applied

def _refusal(status):
    for type in ["Accepted", "ResolvedRefs"]:
        refused = denied(status, type)
        if refused and refused.reason != "Pending":
            return refused
    return holds(status, "Conflicted") or holds(status, "PartiallyInvalid")

def Gateway(obj):
    status = obj.status
    if _refusal(status):
        return failing(_refusal(status))
    for listener in status.listeners:
        if _refusal(listener):
            return failing("listener %s" % listener.name, _refusal(listener))
    for listener in status.listeners:
        programmed = condition(listener, "Programmed")
        if programmed and programmed.status != "True":
            return waiting("listener %s" % listener.name, programmed)

    # Before v0.6, Programmed was called Ready.
    return all_true(status, "Ready" if holds(status, "Ready") and not condition(status, "Programmed") else "Programmed")

def _route(obj):
    for parent in obj.status.parents:
        if _refusal(parent):
            return failing("parent %s" % parent.parentRef.name, _refusal(parent))
    answered = [parent.parentRef.name for parent in obj.status.parents]
    for wanted in obj.spec.parentRefs:
        if wanted.name not in answered:
            return waiting("parent %s has not accepted it yet" % wanted.name)
    return None

HTTPRoute = _route
GRPCRoute = _route
TLSRoute = _route
TCPRoute = _route
UDPRoute = _route
