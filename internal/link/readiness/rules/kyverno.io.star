"""Kyverno. Policies follow the conventions, but a cleanup policy records only when it last ran."""

CleanupPolicy = applied
ClusterCleanupPolicy = applied
