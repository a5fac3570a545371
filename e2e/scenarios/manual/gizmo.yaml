# No operator runs, so this has the status and the pod that one would make.
{apiVersion: example.com/v1, kind: Gizmo, metadata: {name: sample}, status: {mode: serving}}
---
{apiVersion: v1, kind: Pod, metadata: {name: gizmo, labels: {example.com/gizmo: sample}}, spec: {containers: [{name: main, image: example.com/gizmo}]}}
