"""Crunchy's conditions are about backups and the proxy. Postgres itself shows only in the counts."""

def PostgresCluster(obj):
    counted = {group.name: group for group in obj.status.instances}
    for i, group in enumerate(obj.spec.instances):
        name = group.name or ("0%d" % i)[-2:]
        short = short_of(number(group.replicas, 1), counted.get(name, group.status), "readyReplicas", "updatedReplicas")
        if short:
            return short
    return when(waiting, denied(obj.status, "ProxyAvailable")) or (ready("all instances are ready") if counted else waiting())
