"""Grafana Operator. An instance succeeds stage by stage; older releases give content no conditions."""

def Grafana(obj):
    status = obj.status
    if not status.stage:
        return None
    if status.stageStatus == "failed":
        return failing("stage %s failed" % status.stage, status.lastMessage)
    done = status.stage == "complete" and status.stageStatus == "success"
    return (ready if done else waiting)("stage %s" % status.stage, status.stageStatus)

def any_kind(obj):
    status = obj.status
    if status.NoMatchingInstances == True or holds(status, "NoMatchingInstance"):
        return waiting("no Grafana matches its instanceSelector")
    if status.conditions or not (status.hash or status.lastMessage):
        return None
    return when(failing, status.lastMessage) or ready("sent to Grafana")
