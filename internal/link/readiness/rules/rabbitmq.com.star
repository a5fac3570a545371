"""RabbitMQ. NoWarnings=False is advice. The topology kinds follow the conventions."""

def RabbitmqCluster(obj):
    status = obj.status
    if obj.metadata.labels["rabbitmq.com/pauseReconciliation"] == "true":
        return waiting("paused by the label rabbitmq.com/pauseReconciliation")
    refused = denied(status, "ReconcileSuccess")
    if refused:
        return (waiting if refused.reason in ["Initialising", "Initializing"] else failing)(refused)
    return all_true(status, "AllReplicasReady", "ClusterAvailable", "ReconcileSuccess")
