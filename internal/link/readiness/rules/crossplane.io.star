"""Crossplane and its community providers."""

Composition = applied
CompositionRevision = applied
ControllerConfig = applied
DeploymentRuntimeConfig = applied
EnvironmentConfig = applied
ImageConfig = applied

def _package(obj):
    # A package that is still starting is called unhealthy too, so this is no failure.
    return all_true(obj.status, "Healthy", "Installed")

Provider = _package
Configuration = _package
Function = _package

def CompositeResourceDefinition(obj):
    return all_true(obj.status, "Established", *(["Offered"] if obj.spec.claimNames else []))

any_kind = crossplane_resource
