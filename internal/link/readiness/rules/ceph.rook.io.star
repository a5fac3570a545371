"""Rook. A cluster is Ready once created, whatever Ceph itself says."""

def CephCluster(obj):
    status = obj.status
    health = status.ceph.health
    checks = "; ".join([str(status.ceph.details[name].message) for name in status.ceph.details])
    if health and health != "HEALTH_OK":
        return by_phase(health, checks, bad = ["HEALTH_ERR"])
    return by_phase(status.phase or status.state, status.message, good = ["Ready", "Created", "Connected"], bad = ["Failure", "Error"])
