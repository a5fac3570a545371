"""Knative Serving: Ready is Unknown while work goes on, so False is a failure whatever its reason."""

def any_kind(obj):
    return when(failing, denied(obj.status, "Ready")) or all_true(obj.status, "Ready")
