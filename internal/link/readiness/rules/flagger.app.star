"""Flagger. A canary rests in Initialized until its first rollout."""

MetricTemplate = applied
AlertProvider = applied

def Canary(obj):
    detail = condition(obj.status, "Promoted").message
    return by_phase(obj.status.phase, detail, good = ["Initialized", "Succeeded"], bad = ["Failed"])
