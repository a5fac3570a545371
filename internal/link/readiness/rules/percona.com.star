"""Percona's operators keep past states as conditions that stay True, so only the state counts."""

def _cluster(obj):
    status = obj.status
    detail = status.message if type(status.message) == "string" else "; ".join(status.message)
    return by_phase(status.state, detail, good = ["ready"], bad = ["error"])

PerconaPGCluster = _cluster
PerconaServerMongoDB = _cluster
PerconaServerMySQL = _cluster
PerconaXtraDBCluster = _cluster
