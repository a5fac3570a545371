"""cert-manager. Certificates and issuers follow the conventions; a request or an order is tried only once."""

def CertificateRequest(obj):
    refused = denied(obj.status, "Ready")
    if refused and refused.reason in ["Failed", "Denied"]:
        return failed(refused)
    return when(failed, holds(obj.status, "Denied") or holds(obj.status, "InvalidRequest")) or all_true(obj.status, "Ready")

def Order(obj):
    """In ACME, "ready" means ready to be finalised."""
    return by_phase(obj.status.state, obj.status.reason, good = ["valid"], fatal = ["invalid", "expired", "errored"])

Challenge = Order
