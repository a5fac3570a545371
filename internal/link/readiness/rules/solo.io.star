"""Gloo. Older releases write the number of a state, for the object or for each namespace."""

_STATES = {0: "Pending", 1: "Accepted", 2: "Rejected", 3: "Warning"}

def any_kind(obj):
    status = obj.status
    reports = [status.statuses[namespace] for namespace in status.statuses] or ([status] if status.reportedBy else [])
    for report in reports:
        state = _STATES.get(report.state or 0, report.state)
        if state != "Accepted":
            return by_phase(state, report.reason, bad = ["Rejected", "Warning"])
    return ready("Accepted") if reports else None
