"""Kueue. Queues follow the conventions. A Workload stays Admitted after it has ended."""

Cohort = applied

def Workload(obj):
    finished = holds(obj.status, "Finished")
    if finished:
        return (ready if finished.reason == "Succeeded" else failed)(finished)
    return when(waiting, holds(obj.status, "Evicted") or denied(obj.status, "QuotaReserved")) or all_true(obj.status, "Admitted")
