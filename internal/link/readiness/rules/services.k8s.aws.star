"""AWS Controllers for Kubernetes. Their other fields mirror AWS, where "state" may mean anything."""

def any_kind(obj):
    status = obj.status
    if not status.conditions:
        return None
    return (when(failed, holds(status, "ACK.Terminal")) or
            when(failing, holds(status, "ACK.Recoverable")) or
            all_true(status, "ACK.ResourceSynced" if condition(status, "ACK.ResourceSynced") else "Ready"))
