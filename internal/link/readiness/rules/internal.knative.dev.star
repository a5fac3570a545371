"""Knative's internal kinds."""

# An Image is a hint for a cache that few clusters have.
Image = applied

def PodAutoscaler(obj):
    """Without traffic it scales to zero, and says that it is not Ready."""
    idle = denied(obj.status, "Active")
    return ready(idle) if idle and idle.reason == "NoTraffic" else None
