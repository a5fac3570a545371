"""Upbound's providers for Crossplane."""

any_kind = crossplane_resource
