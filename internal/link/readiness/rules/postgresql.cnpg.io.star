"""CloudNativePG. A cluster's phase is a sentence, and Ready stays True through part of an upgrade."""

ImageCatalog = applied
ClusterImageCatalog = applied
ScheduledBackup = applied

def Cluster(obj):
    status = obj.status
    if obj.metadata.annotations["cnpg.io/hibernation"] == "on":
        return waiting("hibernated by the annotation cnpg.io/hibernation")
    if obj.metadata.annotations["cnpg.io/reconciliationLoop"] == "disabled":
        return waiting("paused by the annotation cnpg.io/reconciliationLoop")
    phase = str(status.phase)
    if phase != "Cluster in healthy state":
        stuck = [word for word in ["unrecoverable", "unable", "invalid", "cannot"] if word in phase.lower()]
        return (failing if stuck else waiting)(phase, status.phaseReason)
    return (short_of(number(obj.spec.instances, 0), status, "readyInstances") or
            when(waiting, denied(status, "Ready")) or
            ready(phase))

def Backup(obj):
    return by_phase(obj.status.phase, obj.status.error, good = ["completed"], bad = ["walArchivingFailing"], fatal = ["failed"])

def Pooler(obj):
    if obj.status.phase or not obj.status:
        return None
    return short_of(number(obj.spec.instances, 1), obj.status, "instances") or ready("its Deployment is created")

def Database(obj):
    if obj.status.applied == True:
        return ready("applied")
    return (failing if obj.status.applied == False else waiting)("not applied", obj.status.message)

Publication = Database
Subscription = Database
