"""External Secrets. Secrets and stores follow the conventions."""

def ClusterExternalSecret(obj):
    """Older releases append a condition for each change of state and never take one back."""
    if not obj.status.conditions:
        return waiting()
    latest = obj.status.conditions[-1]
    return ready(latest) if latest.type == "Ready" and latest.status == "True" else failing(latest)
