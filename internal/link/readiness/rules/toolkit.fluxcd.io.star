"""Flux follows the conventions, but for the kinds that no controller reconciles."""

def HelmRepository(obj):
    return applied(obj) if obj.spec.type == "oci" else None

def Alert(obj):
    return None if obj.apiVersion.endswith(("/v1beta1", "/v1beta2")) else applied(obj)

Provider = Alert
