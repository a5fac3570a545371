"""Tekton. A run that did not succeed is over, whatever the reason."""

def TaskRun(obj):
    return when(failed, denied(obj.status, "Succeeded")) or all_true(obj.status, "Succeeded")

PipelineRun = TaskRun
CustomRun = TaskRun
Task = applied
Pipeline = applied
StepAction = applied
TriggerBinding = applied
TriggerTemplate = applied
