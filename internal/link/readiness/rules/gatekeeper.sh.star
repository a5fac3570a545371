"""Gatekeeper. Each of its pods reports for itself. Violations are findings about other objects."""

def _by_pod(obj):
    for pod in obj.status.byPod:
        if pod.observedGeneration and pod.observedGeneration < number(obj.metadata.generation, 0):
            return waiting("pod %s has not seen this generation" % pod.id)
        for error in pod.errors:
            return failing("pod %s" % pod.id, error.message)
    return None

def _reported(obj):
    return _by_pod(obj) or (ready("%d of its pods have taken it in" % len(obj.status.byPod)) if obj.status.byPod else waiting("no pod has reported yet"))

def _enforced(obj):
    """A pod leaves `enforced` out until it is true."""
    idle = [pod.id for pod in obj.status.byPod if not pod.enforced]
    return _by_pod(obj) or (waiting("pod %s does not enforce it yet" % idle[0]) if idle else _reported(obj))

def _configuration(obj):
    """Older releases write no status for these."""
    return _by_pod(obj) or APPLIED

def ConstraintTemplate(obj):
    return _by_pod(obj) or (_reported(obj) if obj.status.created else waiting("its kind has not been created yet"))

Assign = _enforced
AssignImage = _enforced
AssignMetadata = _enforced
ModifySet = _enforced
ExpansionTemplate = _reported
Config = _configuration
Connection = _configuration
Provider = _configuration

def any_kind(obj):
    """A constraint has the kind that its template names."""
    return _enforced(obj) if str(obj.apiVersion).startswith("constraints.") else None
