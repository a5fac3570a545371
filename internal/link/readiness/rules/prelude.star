"""Functions that every rule may call.

A rule takes the object and returns ready(...), waiting(...), failing(...), failed(...) or APPLIED,
or None to leave it to the generic rules. Deletion, staleness and pausing are dealt with outside.
"""

def holds(status, type):
    """Returns the condition of a type if it is True."""
    found = condition(status, type)
    return found if found.status == "True" else None

def denied(status, type):
    """Returns the condition of a type if it is False."""
    found = condition(status, type)
    return found if found.status == "False" else None

def when(verdict, found):
    """Gives a verdict that quotes a condition or a field, if there is one."""
    return verdict(found) if found else None

def require(status, *types):
    """Waits for the first of these conditions that is not True. Returns None once all are."""
    for type in types:
        if not holds(status, type):
            return waiting(condition(status, type) or "no %s condition yet" % type)
    return None

def all_true(status, *types):
    """Is ready once all these conditions are True."""
    return require(status, *types) or ready(condition(status, types[0]))

def by_phase(phase, detail = "", good = [], bad = [], fatal = []):
    """Judges a phase by its documented values, in any case. Every other value is waiting."""
    for verdict, values in [(ready, good), (failing, bad), (failed, fatal)]:
        if str(phase).lower() in [value.lower() for value in values]:
            return verdict(phase, detail)
    return waiting(phase, detail)

def short_of(want, status, *keys):
    """Waits for the first of these counts that is below want. A missing count is zero."""
    for key in keys:
        if (status[key] or 0) < want:
            return waiting("%s %d/%d" % (key, status[key] or 0, want))
    return None

def number(value, default):
    """Returns value, unless the field is not set. Zero is a value."""
    return value if type(value) == "int" else default

def applied(obj):
    """The rule for configuration that normally gets no status."""
    return None if obj.status.conditions else APPLIED

def crossplane_resource(obj):
    """The rule for any Crossplane provider. Synced alone says only that the remote API answered."""
    if obj.kind.endswith(("ProviderConfig", "ProviderConfigUsage")):
        return applied(obj)
    if not (obj.spec.forProvider or obj.spec.providerConfigRef):
        return None
    refused = denied(obj.status, "Synced") or denied(obj.status, "LastAsyncOperation")
    if refused:
        return (waiting if refused.reason == "ReconcilePaused" else failing)(refused)
    return all_true(obj.status, "Ready")
