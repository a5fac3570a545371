"""Istio's kinds are configuration, with a status only where analysis or ambient mode is on."""

def IstioOperator(obj):
    # Some releases wrote the number of the enum's value.
    names = {0: "NONE", 1: "UPDATING", 2: "RECONCILING", 3: "HEALTHY", 4: "ERROR", 5: "ACTION_REQUIRED"}
    state = names.get(obj.status.status, obj.status.status)
    return by_phase(state, obj.status.message, good = ["HEALTHY"], bad = ["ERROR", "ACTION_REQUIRED"])

def any_kind(obj):
    for finding in obj.status.validationMessages:
        if finding.level == "ERROR":
            return failing(finding.type.code, finding.type.name, finding.documentationUrl)
    return applied(obj)
